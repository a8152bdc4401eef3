"""What part a span plays and what it is called, in GenAI's, MCP's, OpenInference's and the AI SDK's words."""

import hashlib
import re
import unicodedata
from typing import Literal

from trodden.domain import limits
from trodden.domain.fields import check_name
from trodden.imports.traces.raw import RawSpan

Role = Literal["agent", "chain", "tool", "other"]

OPERATION, KIND, AI_OPERATION = "gen_ai.operation.name", "openinference.span.kind", "ai.operationId"
_NAME_KEYS = {
    "agent": ("gen_ai.agent.name", "gen_ai.workflow.name", "agent.name", "ai.telemetry.functionId"),
    "tool": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "gen_ai.data_source.id"),
}
ATTRIBUTES = frozenset(
    {OPERATION, KIND, AI_OPERATION, *_NAME_KEYS["agent"], *_NAME_KEYS["tool"]}
    | {"mcp.method.name", "service.name", "graph.node.id", "flow.node.name", "metadata"}
)
# What frameworks call whatever its author did not name.
DEFAULT_NAMES = frozenset(
    {"LangGraph", "RunnableSequence", "AgentExecutor", "Agent workflow", "agent", "Strands Agents"}
    | {"Crew.kickoff", "crew.kickoff", "Flow.kickoff"}
)
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_OPENINFERENCE: dict[str, Role] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "TOOL": "tool",
    "RETRIEVER": "tool",
    "RERANKER": "tool",
}
_AI_SDK: dict[str, Role] = {"ai.generateText": "agent", "ai.streamText": "agent", "ai.toolCall": "tool"}
_NAME_IN_TITLE = re.compile(r"(?:invoke_agent|invoke_workflow|execute_tool|tools/call|^retrieval)\s+(\S.*)")
_UUID = re.compile(r"[-_ ]?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Google's ADK adds a tool span of this name after tools that ran side by side.
_NO_TOOL = "(merged tools)"


def role_of(raw: RawSpan) -> Role:
    operation = raw.text(OPERATION)
    if operation in _AGENT_OPERATIONS:
        return "agent"
    if operation in ("execute_tool", "retrieval") or raw.text("mcp.method.name") == "tools/call":
        return "other" if raw.text("gen_ai.tool.name") == _NO_TOOL else "tool"
    if kind := raw.text(KIND).upper():
        # For LangChain, OpenInference calls anything an agent that has the word in its name.
        return "tool" if kind == "AGENT" and raw.text("tool.name") else _OPENINFERENCE.get(kind, "other")
    if operation:
        return "chain" if operation.startswith("invoke_") else "other"
    if role := _AI_SDK.get(raw.text(AI_OPERATION)):
        return role
    # Older instrumentation names the operation only in the span's title.
    first_word = raw.title.partition(" ")[0]
    return "agent" if first_word in _AGENT_OPERATIONS else "tool" if first_word == "execute_tool" else "other"


def is_model_call(raw: RawSpan) -> bool:
    return (
        raw.text(OPERATION) in _MODEL_OPERATIONS
        or raw.text(KIND).upper() == "LLM"
        or raw.text(AI_OPERATION).endswith((".doGenerate", ".doStream"))
    )


def is_part(raw: RawSpan) -> bool:
    """Whether it says that it lies within a graph or a flow."""
    return '"langgraph_node"' in raw.text("metadata") or "flow.node.name" in raw.attributes


def is_ai_sdk_run(raw: RawSpan) -> bool:
    """From version 7 the Vercel AI SDK speaks GenAI, but titles an agent's span by its model."""
    titled_by_model = raw.title == f"invoke_agent {raw.text('gen_ai.request.model')}"
    return titled_by_model or _AI_SDK.get(raw.text(AI_OPERATION)) == "agent"


def is_openai_agents(raw: RawSpan) -> bool:
    return raw.library.endswith(("instrumentation.openai_agents", "instrumentation-openai-agents"))


def name_of(raw: RawSpan, role: Role) -> tuple[str, bool]:
    """And whether it was given as a name, and is not a stand-in such as the service's."""
    for key in _NAME_KEYS.get(role, ()):
        if name := clean_name(raw.text(key)):
            return name, True
    if raw.title in _AGENT_OPERATIONS or is_ai_sdk_run(raw):
        return source_of(raw) or role, False
    if (found := _NAME_IN_TITLE.search(raw.title)) and (name := clean_name(found[1])):
        return name, True
    member = clean_name(raw.text("graph.node.id"))
    if member and role == "agent" and ("crewai" in raw.library or is_openai_agents(raw)):
        # CrewAI's listener puts the words of the request in the title.
        return (member if raw.title.endswith(".execute") else clean_name(raw.title) or member), True
    # An id that is new for each run would make a task of each.
    return clean_name(raw.title if role == "tool" else _UUID.sub("", raw.title)) or role, False


def source_of(raw: RawSpan) -> str:
    service = raw.resource.get("service.name")
    return clean_name(service) if isinstance(service, str) else ""


def clean_name(text: str) -> str:
    """A name that the API takes. Long ones that differ stay different."""
    if not text.isprintable():
        text = "".join(map(_printable, text))
    text = unicodedata.normalize("NFC", text).strip()
    if len(text) <= limits.NAME:
        return text
    return f"{text[: limits.NAME - 9]}~{hashlib.blake2b(text.encode(), digest_size=4).hexdigest()}"


def _printable(character: str) -> str:
    try:
        check_name(f"a{character}")
    except ValueError:
        return " "
    return character
