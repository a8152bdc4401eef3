"""What is kept of a span, in the GenAI, OpenInference and MCP vocabularies.

Attributes are read from an allow-list, so arguments, results and error messages go no further. Of a prompt,
the receiver stores only features.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import orjson

from trodden.domain import json_text, limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, check_name
from trodden.domain.outcome import Outcome
from trodden.domain.times import LATEST
from trodden.domain.validation import validate
from trodden.imports.traces.prices import ATTRIBUTES, ModelCall, Prices, read_call
from trodden.imports.traces.prompts import holds_prompt, read_prompt
from trodden_learners.features.text import TextFeatures

Role = Literal["agent", "chain", "tool", "other"]

OWN = "trodden."
_MARKS = (
    "task",
    "decision_id",
    "success",
    "reward",
    "cost",
    "user",
    "expert",
    "cancelled",
    "gave_up",
    "context",
    "text",
)
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_READ = frozenset(
    {
        "gen_ai.operation.name",
        "gen_ai.agent.name",
        "gen_ai.workflow.name",
        "gen_ai.tool.name",
        "openinference.span.kind",
        "agent.name",
        "tool.name",
        "llm.cost.total",
        "mcp.method.name",
        "error.type",
        "exception.type",
        "service.name",
        *ATTRIBUTES,
    }
)
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow")
_OPENINFERENCE: dict[str, Role] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "TOOL": "tool",
    "RETRIEVER": "tool",
    "RERANKER": "tool",
}
_NAME_KEYS = {
    "agent": ("gen_ai.agent.name", "gen_ai.workflow.name", "agent.name"),
    "tool": ("gen_ai.tool.name", "tool.name"),
}
_NAME_IN_TITLE = re.compile(r"(?:invoke_agent|invoke_workflow|execute_tool|tools/call)\s+(\S.*)")
# Google's ADK adds a tool span of this name after tools that ran side by side.
_NO_TOOL = "(merged tools)"
# Anything freer than a class's name or a code may be a message that quotes an argument.
_ERROR_TYPE = re.compile(r"[\w.:$/-]{1,200}")
# These are raised to pause, stop or redirect a run, and tracers mark them as errors all the same.
_INTERRUPTS = ("GraphInterrupt", "NodeInterrupt", "GraphDrained", "CancelledError", "KeyboardInterrupt")
_REDIRECTS = ("ParentCommand", "GeneratorExit")


class RawSpan(NamedTuple):
    """A span as any format gives it, with ids in hex and only the attributes that are `wanted`."""

    trace_id: str
    id: str
    parent: str
    title: str
    start: int
    end: int
    failed: bool
    # Its parent is in another process, which may never send it.
    entry: bool
    attributes: Json
    resource: Json


@dataclass(slots=True)
class Span:
    id: str
    parent: str = ""
    # Nanoseconds since 1970.
    start: int = 0
    end: int = 0
    role: Role = "other"
    name: str = ""
    # Whether the name was given as one, and is not a stand-in such as the service's.
    named: bool = False
    entry: bool = False
    error: str = ""
    interrupted: bool = False
    cost: float | None = None
    call: ModelCall | None = None
    # A tool's word on which agent called it.
    agent: str = ""
    # The outcome's `text`, as the span's input gives it.
    prompt: Json = field(default_factory=dict)
    # Outcome fields from `trodden.*` attributes: its own, and its resource's.
    marks: Json = field(default_factory=dict)
    defaults: Json = field(default_factory=dict)

    def encode_texts(self, encode: Callable[[str], TextFeatures]) -> None:
        """Puts features in the place of words."""
        for fields in (self.prompt, self.marks):
            if text := fields.pop("text", None):
                fields["text_features"] = encode(text)

    def packed(self) -> str:
        said = {name: value for name in self.__slots__ if (value := getattr(self, name)) or name == "cost"}
        return orjson.dumps(said, default=list).decode()

    @staticmethod
    def unpacked(text: str) -> "Span":
        span = Span(**orjson.loads(text))
        span.call = span.call and ModelCall(*span.call)
        return span


class BadSpan(Exception):
    """Says why a span cannot be used."""


def wanted(key: str) -> bool:
    return key in _READ or key.startswith(OWN) or holds_prompt(key)


def read_span(raw: RawSpan, prices: Prices, warnings: set[str]) -> Span:
    _check(raw)
    attributes = raw.attributes
    span = Span(raw.id, raw.parent if raw.parent.strip("0") else "", raw.start, max(raw.start, raw.end))
    span.entry, span.role = raw.entry, _role(raw)
    if span.role != "other":
        span.name, span.named = _name(raw, span.role)
    if span.role == "tool":
        span.agent = clean_name(_text(attributes, "gen_ai.agent.name"))
    if raw.failed or attributes.get("error.type"):
        kind = _text(attributes, "error.type") or _text(attributes, "exception.type")
        span.interrupted = kind.endswith(_INTERRUPTS)
        if not (span.interrupted or kind.endswith(_REDIRECTS)):
            span.error = kind if _ERROR_TYPE.fullmatch(kind) else "error"
    span.marks, span.defaults = _marks(attributes, warnings), _marks(raw.resource, warnings)
    cost = span.marks.pop("cost", attributes.get("llm.cost.total"))
    if type(cost) in (int, float) and 0 <= cost <= limits.AMOUNT:
        span.cost = float(cost)
    span.call = read_call(attributes, raw.start, prices, warnings)
    if span.role != "tool" and (text := read_prompt(attributes, span.role != "other")):
        span.prompt = {"text": text}
    # The rest belong to one run, and a resource outlives its runs.
    span.defaults = {key: value for key, value in span.defaults.items() if key in ("task", "user", "context")}
    return span


def _check(raw: RawSpan) -> None:
    for what, value, digits in (("trace", raw.trace_id, 32), ("span", raw.id, 16)):
        if len(value) != digits or value.strip("0123456789abcdef") or not value.strip("0"):
            raise BadSpan(f"a {what} id must be {digits // 2} bytes, not all zero, and in JSON hex")
    if len(raw.parent) not in (0, 16) or raw.parent.strip("0123456789abcdef"):
        raise BadSpan("a parent span id must be empty or 8 bytes, and in JSON hex")
    if not (0 < raw.start < min(LATEST * 1e9, 2**64) and 0 < raw.end < 2**64):
        raise BadSpan("a span needs a start and an end, in nanoseconds since 1970")


def _text(attributes: Json, key: str) -> str:
    value = attributes.get(key)
    return value if isinstance(value, str) else ""


def _role(raw: RawSpan) -> Role:
    attributes = raw.attributes
    operation = _text(attributes, "gen_ai.operation.name")
    if operation in _AGENT_OPERATIONS:
        return "agent"
    if operation == "execute_tool" or attributes.get("mcp.method.name") == "tools/call":
        return "other" if attributes.get("gen_ai.tool.name") == _NO_TOOL else "tool"
    if kind := _text(attributes, "openinference.span.kind"):
        return _OPENINFERENCE.get(kind.upper(), "other")
    if operation:
        return "chain" if operation.startswith("invoke_") else "other"
    # Older instrumentation names the operation only in the span's title.
    first_word = raw.title.partition(" ")[0]
    return "agent" if first_word in _AGENT_OPERATIONS else "tool" if first_word == "execute_tool" else "other"


def _name(raw: RawSpan, role: Role) -> tuple[str, bool]:
    for key in _NAME_KEYS.get(role, ()):
        if name := clean_name(_text(raw.attributes, key)):
            return name, True
    if (found := _NAME_IN_TITLE.search(raw.title)) and (name := clean_name(found[1])):
        return name, True
    stand_in = _text(raw.resource, "service.name") if raw.title in _AGENT_OPERATIONS else raw.title
    return clean_name(stand_in) or role, False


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


def _marks(attributes: Json, warnings: set[str]) -> Json:
    marks: Json = {}
    for key, value in attributes.items():
        if not key.startswith(OWN):
            continue
        name, _, part = key.removeprefix(OWN).partition(".")
        if name not in _MARKS or (part and name != "context"):
            warnings.add(f"{clean_name(key[:60])} was ignored: the attributes are {', '.join(_MARKS)}")
            continue
        try:
            fields = {name: {part: value} if part else _typed(name, value)}
            checked = getattr(validate(fields, Outcome), name)
        except Problem as problem:
            if name == "success":
                # Without its verdict, the run would pass for one that worked.
                raise BadSpan(f"{OWN}success must be true or false") from None
            warnings.add(f"{OWN}{problem.detail}; it was ignored")
            continue
        if name == "context":
            marks.setdefault(name, {}).update(checked or {})
        elif checked is not None:
            marks[name] = checked
    return marks


def _typed(name: str, value: Any) -> Any:
    """Baggage and environment variables can only carry text."""
    if name in ("success", "expert", "cancelled", "gave_up"):
        return _FLAGS.get(str(value).strip().lower(), value)
    if name in ("reward", "cost", "context") and isinstance(value, str):
        try:
            return json_text.loads(value, name)
        except ValueError:
            return value
    return str(value) if name == "user" and type(value) is int else value
