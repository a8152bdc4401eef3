"""What is kept of a span.

Attributes are read from an allow-list, so arguments, results and error messages go no further. Of a prompt,
the receiver stores only features.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import orjson

from trodden.domain import json_text, limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.outcome import Outcome
from trodden.domain.times import LATEST
from trodden.domain.validation import validate
from trodden.imports.traces import endings, roles
from trodden.imports.traces.prices import ATTRIBUTES, ModelCall, Prices, read_call
from trodden.imports.traces.prompts import holds_prompt, read_prompt
from trodden.imports.traces.raw import RawSpan
from trodden.imports.traces.reasons import Remark
from trodden.imports.traces.roles import Role, clean_name
from trodden_learners.features.text import TextFeatures

OWN = "trodden."
# The Vercel AI SDK puts this before the attributes that it is given.
_METADATA = "ai.telemetry.metadata."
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
_READ = roles.ATTRIBUTES | endings.ATTRIBUTES | ATTRIBUTES | {"llm.cost.total"}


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
    ending: endings.Ending = "done"
    model: bool = False
    # It lies within a graph or a flow, so it is no run even if nothing round it ever comes.
    part: bool = False
    # What tells that it takes up a paused run; see `endings`.
    resumes: bool = False
    asks_model_first: bool = False
    # The service and the instrumentation that it came from.
    source: str = ""
    library: str = ""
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
        said = orjson.loads(text)
        # As an earlier release stored it.
        if said.pop("interrupted", False):
            said["ending"] = "cancelled"
        span = Span(**said)
        span.call = span.call and ModelCall(*span.call)
        return span


class BadSpan(Exception):
    """Says why a span cannot be used."""


def wanted(key: str) -> bool:
    return key in _READ or key.startswith((OWN, _METADATA + OWN)) or holds_prompt(key)


def read_span(raw: RawSpan, prices: Prices, warnings: set[Remark]) -> Span:
    _check(raw)
    attributes = raw.attributes
    span = Span(raw.id, raw.parent if raw.parent.strip("0") else "", raw.start, max(raw.start, raw.end))
    span.entry, span.role, span.model = raw.entry, roles.role_of(raw), roles.is_model_call(raw)
    span.source, span.library = roles.source_of(raw), clean_name(raw.library)
    span.ending, span.error = endings.ending_of(raw, span.role)
    if span.role != "other":
        span.name, span.named = roles.name_of(raw, span.role)
    if span.role == "tool":
        span.agent = clean_name(raw.text("gen_ai.agent.name"))
    elif span.role != "other":
        span.part, span.resumes = roles.is_part(raw), endings.resumes(raw)
        span.asks_model_first = endings.asks_model_first(raw)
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


def _marks(attributes: Json, warnings: set[Remark]) -> Json:
    marks: Json = {}
    for given, value in attributes.items():
        if not (key := given.removeprefix(_METADATA)).startswith(OWN):
            continue
        name, _, part = key.removeprefix(OWN).partition(".")
        if name not in _MARKS or (part and name != "context"):
            text = f"{clean_name(key[:60])} was ignored: the attributes are {', '.join(_MARKS)}"
            warnings.add(Remark(text, "ignored", OWN + name))
            continue
        try:
            fields = {name: {part: value} if part else _typed(name, value)}
            checked = getattr(validate(fields, Outcome), name)
        except Problem as problem:
            if name == "success":
                # Without its verdict, the run would pass for one that worked.
                raise BadSpan(f"{OWN}success must be true or false") from None
            warnings.add(Remark(f"{OWN}{problem.detail}; it was ignored", "ignored", OWN + name))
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
