"""The base of every request body, and the types that keep unstorable input out."""

import math
import sys
import unicodedata
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema

from trodden.domain import limits
from trodden.domain.times import iso, seconds_of

Json = dict[str, Any]

_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
# These reorder the text round them, so one name could pose as another.
_DIRECTION_OVERRIDES = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


# The same few steps and keys come with every request.
@lru_cache(maxsize=1024)
def check_name(name: str) -> str:
    if len(name) > 4 * limits.NAME:
        raise ValueError(f"a name has at most {limits.NAME} characters")
    if not (name.isascii() and name.isprintable()):
        name = unicodedata.normalize("NFC", name)
        for character in name:
            if unicodedata.category(character) in _UNPRINTABLE or character in _DIRECTION_OVERRIDES:
                raise ValueError(f"a name must be printable; remove U+{ord(character):04X}")
    if len(name) > limits.NAME:
        raise ValueError(f"a name has at most {limits.NAME} characters")
    if not name or name.isspace():
        raise ValueError("a name cannot be blank")
    return name


def check_task_name(name: str) -> str:
    if "/" in name or name in (".", ".."):
        raise ValueError("a task's name is part of a URL, so it cannot hold '/' or be '.' or '..'")
    return check_name(name)


def check_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold the NUL character; remove it")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError("text cannot hold half of a surrogate pair; send valid Unicode") from None
    return text


def _context_value(value: object) -> str | float | bool:
    if isinstance(value, str):
        if len(value) > limits.CONTEXT_TEXT:
            raise ValueError(f"a string has at most {limits.CONTEXT_TEXT:,} characters")
        return (
            value
            if value.isascii() and "\0" not in value
            else unicodedata.normalize("NFC", check_text(value))
        )
    if isinstance(value, int):
        if abs(value) > sys.float_info.max:
            raise ValueError("a number must be finite")
        return value if abs(value) < 2**63 else float(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("a number must be finite")
        return value
    raise ValueError("a context is flat; send a string, a number, a boolean or null")


def check_context(context: Json) -> dict[str, str | float | bool]:
    if len(context) > limits.CONTEXT_KEYS:
        raise ValueError(f"has {len(context):,} keys; the limit is {limits.CONTEXT_KEYS}")
    checked = {}
    for key, value in context.items():
        try:
            name = check_name(key)
            if value is not None:
                checked[name] = _context_value(value)
        except ValueError as error:
            raise ValueError(f"key {key[:60]!r}: {error}") from None
    return checked


_NAME_SCHEMA = WithJsonSchema({"type": "string", "minLength": 1, "maxLength": limits.NAME})
_CONTEXT_SCHEMA = {
    "type": "object",
    "maxProperties": limits.CONTEXT_KEYS,
    "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
}

Name = Annotated[str, AfterValidator(check_name), _NAME_SCHEMA]
TaskName = Annotated[str, AfterValidator(check_task_name), _NAME_SCHEMA]
Steps = Annotated[list[Name], Field(max_length=limits.PATH_STEPS, fail_fast=True)]


def _check_listed_steps(paths: list[list[str]]) -> list[list[str]]:
    if sum(map(len, paths)) > limits.LISTED_STEPS:
        raise ValueError(
            f"together the paths have at most {limits.LISTED_STEPS:,} steps. Declare stages or a graph."
        )
    return paths


FEW_STEPS_IN_ALL = AfterValidator(_check_listed_steps)
Reason = Annotated[str, Field(max_length=limits.REASON_TEXT), AfterValidator(check_text)]
Context = Annotated[dict[str, Any], AfterValidator(check_context), WithJsonSchema(_CONTEXT_SCHEMA)]
Time = Annotated[
    str,
    AfterValidator(lambda text: iso(seconds_of(text))),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Amount = Annotated[float, Field(ge=0, le=limits.AMOUNT)]
Share = Annotated[float, Field(ge=0, le=1)]


class Interval(BaseModel):
    """An estimate with its 95% interval."""

    mean: float
    low: float
    high: float
