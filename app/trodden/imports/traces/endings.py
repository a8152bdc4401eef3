"""How a span ended. Each framework marks a failure, a pause and a cancel in its own way, or not at all.

tests/traces/recorded has the spans that each of these rules is for.
"""

import re
from typing import Literal

from trodden.domain import json_text
from trodden.domain.errors import Problem
from trodden.imports.traces.prompts import INPUT
from trodden.imports.traces.raw import ERROR, FROM_EVENTS, UNSET, RawSpan
from trodden.imports.traces.roles import (
    AI_OPERATION,
    OPERATION,
    Role,
    is_ai_sdk_run,
    is_model_call,
    is_openai_agents,
    is_part,
)

Ending = Literal[
    "done",
    "failed",
    "paused",
    "cancelled",
    # A pause or a cancel, unless something follows it.
    "unanswered",
    # Its status says nothing, so it ended as its last part did.
    "silent",
    # Cancelled, unless its last part failed.
    "unfinished",
]

_DEFERRAL, _CANCELLATION = "pydantic_ai.tool.deferral.name", "strands.cancellation.type"
_FINISH_KEYS = ("ai.response.finishReason", "gen_ai.response.finish_reasons", "finish_reason")
ATTRIBUTES = frozenset(
    {*FROM_EVENTS, *_FINISH_KEYS, _DEFERRAL, _CANCELLATION}
    | {"error.type", "final_result", "output.value", "ai.usage.totalTokens"}
)
# These are raised to pause, stop or redirect a run, and most tracers mark them as errors all the same.
_PAUSES = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred", "HumanFeedbackPending")
_CANCELS = ("CancelledError", "KeyboardInterrupt", "GraphDrained", "RunCancelled", "AbortError", "ABORT_ERR")
_REDIRECTS = ("ParentCommand", "GeneratorExit")
# JavaScript's SDK records an error's code in place of its name, and this is an aborted signal's.
_ABORT_CODE = "20"
# OpenAI Agents and LangGraph.js say it only in the status's message.
_CANCEL_MESSAGES = ("Function span cancelled", "Tool execution cancelled", "Abort\n\nError: Abort")
_ABORTED = re.compile(
    r'(Error (in agent run|running tool).{0,300}"error":")?(AbortError: |(Error: )?Request was aborted)'
)
_FUNCTION_CALL = re.compile(r'"type":"function_call"|"finish_reason":"tool_calls"')
_REJECTIONS = ("Tool execution rejected", "Tool execution was not approved")
# LangChain.js gives an error's message and then its stack, which begins with its name.
_NAME_IN_STACK = re.compile(r"\n\n(\w*(?:Error|Interrupt)|ParentCommand|GraphDrained):")
# Anything freer than a class's name or a code may be a message that quotes an argument.
_ERROR_TYPE = re.compile(r"[\w.:$/-]{1,200}")
_LAST_FINISH = re.compile(r'"finish_reason": ?"(\w+)"\}\]$')
_DEFERRED_REQUESTS = re.compile(r'\{"calls":\[.*\],"approvals":\[', re.DOTALL)
# As OpenInference writes a Command, in Python and in JavaScript.
_COMMAND = re.compile(r'\{"graph": null, "update": |\{"lg_name":"Command"')
_RESUME = re.compile(r'"resume":(?! ?null)')


def ending_of(raw: RawSpan, role: Role) -> tuple[Ending, str]:
    """With the type of its error, if it failed."""
    kind = raw.text("error.type") or raw.text("exception.type")
    if not kind and "langchain" in raw.library and (found := _NAME_IN_STACK.search(raw.message)):
        kind = found[1]
    if kind.endswith(_PAUSES) or _DEFERRAL in raw.attributes or raw.message.startswith(_REJECTIONS):
        return "paused", ""
    said_so = raw.message.startswith(_CANCEL_MESSAGES) or _ABORTED.match(raw.message)
    if kind.endswith(_CANCELS) or kind == _ABORT_CODE or said_so:
        return "cancelled", ""
    if kind.endswith(_REDIRECTS):
        return "done", ""
    if raw.status == ERROR or raw.attributes.get("error.type") or _finish(raw) == "error":
        return "failed", kind if _ERROR_TYPE.fullmatch(kind) else "error"
    return _without_error(raw, role), ""


def _finish(raw: RawSpan) -> str:
    found = _LAST_FINISH.search(raw.text("gen_ai.output.messages")[-100:])
    # Jaeger writes an array as JSON.
    return next(filter(None, map(raw.text, _FINISH_KEYS)), found[1] if found else "").strip('["]')


def _without_error(raw: RawSpan, role: Role) -> Ending:
    finish, said = _finish(raw), raw.attributes
    if _CANCELLATION in said or (role == "agent" and finish in ("interrupt", "cancelled")):
        return "cancelled"
    if is_ai_sdk_run(raw) or raw.text(OPERATION) == "agent_step" or finish == "tool-calls":
        return _in_ai_sdk(raw, role, finish)
    if raw.library == "pydantic-ai":
        cut_short = is_model_call(raw) and "gen_ai.response.model" not in said
        return "cancelled" if cut_short or _DEFERRED_REQUESTS.match(raw.text("final_result")) else "done"
    if raw.library == "openinference.instrumentation.crewai" and raw.status == UNSET:
        # It sets a status on every way out but a cancel.
        return "cancelled"
    if is_openai_agents(raw):
        return _in_openai_agents(raw, role)
    stopped = role != "tool" and _is_graph(raw) and _ends_in_a_tool_call(raw.text("output.value"))
    return "cancelled" if stopped else "done"


def _is_graph(raw: RawSpan) -> bool:
    return '"langgraph"' in raw.text("metadata") and not is_part(raw)


def _in_openai_agents(raw: RawSpan, role: Role) -> Ending:
    said = raw.attributes
    if is_model_call(raw):
        # In JavaScript, a tool that waits for approval has no span.
        asks = _FUNCTION_CALL.search(raw.text("output.value"))
        answered = "output.value" in said or "llm.token_count.prompt" in said
        return "done" if answered and not asks else "unanswered"
    if role == "tool":
        return "unanswered" if INPUT in said and "output.value" not in said else "done"
    # A workflow's own span is always OK.
    return "done" if "graph.node.id" in said else "silent"


def _ends_in_a_tool_call(state: str) -> bool:
    """A graph that stops at a breakpoint before its tools says so in no other way."""
    try:
        last = json_text.loads(state, "state")["messages"][-1]
        return bool((last.get("data") or last["kwargs"])["tool_calls"])
    except (ValueError, Problem, LookupError, TypeError, AttributeError):
        return False


def _in_ai_sdk(raw: RawSpan, role: Role, finish: str) -> Ending:
    """A stream that fails or is aborted leaves its run's status unset."""
    if is_model_call(raw):
        # A tool that waits for approval has no span.
        return "unanswered"
    if role == "agent" and AI_OPERATION in raw.attributes:
        aborted = finish == "other" and "ai.usage.totalTokens" not in raw.attributes
    else:
        aborted = role == "agent" and not finish and raw.library == "gen_ai"
    return "unfinished" if aborted else "silent" if finish in ("", "other", "tool-calls") else "done"


def resumes(raw: RawSpan) -> bool:
    """A graph is given the answer to an interrupt, or nothing, to go on from a checkpoint."""
    given = raw.text(INPUT)
    return _is_graph(raw) and (given == "null" or bool(_COMMAND.match(given) and _RESUME.search(given)))


def asks_model_first(raw: RawSpan) -> bool:
    """An agent of these frameworks begins with a tool only where it resumes a paused run."""
    is_strands = "strands-agents" in (raw.text("gen_ai.system"), raw.text("gen_ai.provider.name"))
    return raw.library == "pydantic-ai" or is_strands or is_openai_agents(raw) or is_ai_sdk_run(raw)
