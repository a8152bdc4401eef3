"""A request for a recommendation, read from a query string."""

import re
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson

from trodden.domain.ask import Ask
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.domain.validation import validate

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_REPEATABLE = ("done", "avoid")
_AS_JSON = {
    "context": 'a JSON object with finite numbers, such as {"size": 3}',
    "tried": 'a JSON array of attempts, such as [["fetch", "parse"]]',
    "embedding": "a JSON array of finite numbers",
    "attempts": "a whole number",
}
# A number is found in bytes several times faster than a string is.
_PERCENT = ord("%")
MAX_PARAMETERS = 2000


def ask_of_query(query: bytes, **given: str) -> Ask:
    fields: dict[str, Any] = dict(given)
    dotted: Json = {}
    for name, value in _pairs(query):
        if name in _REPEATABLE:
            fields.setdefault(name, []).append(value)
        elif name in fields or (name.startswith("context.") and name[8:] in dotted):
            raise invalid(name[:60], "give it once")
        elif name.startswith("context."):
            dotted[name[8:]] = _json(name, value) if _JSON_SCALAR.fullmatch(value) else value
        elif name == "candidates":
            raise invalid(name, "send them as JSON, with POST /v1/recommend")
        else:
            fields[name] = _json(name, value) if name in _AS_JSON else value
    if dotted and isinstance(context := fields.get("context") or {}, dict):
        fields["context"] = context | dotted
    return validate(fields, Ask)


def _pairs(query: bytes) -> list[tuple[str, str]]:
    parts = query.replace(b"+", b" ").split(b"&")
    if len(parts) > MAX_PARAMETERS:
        raise invalid("query", f"it has at most {MAX_PARAMETERS:,} parameters. Use POST /v1/recommend.")
    try:
        halves = [part.partition(b"=") for part in parts if part]
        return [(_unquote(name), _unquote(value)) for name, _, value in halves]
    except UnicodeDecodeError:
        raise invalid("query", "it should be percent-encoded UTF-8") from None


def _unquote(text: bytes) -> str:
    if _PERCENT not in text:
        return text.decode()
    try:
        # JSON is mostly escapes, and this undoes them several times faster than urllib does.
        raw = text.replace(b"\\", b"\\\\").replace(b"%", b"\\x").decode("unicode_escape").encode("latin-1")
    except UnicodeDecodeError:
        raw = unquote_to_bytes(text)
    return raw.decode()


def _json(name: str, text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        raise invalid(name[:60], f"should be {_AS_JSON.get(name, 'finite')}") from None


def _parameter(name: str, description: str, schema: Json | None = None) -> Json:
    described = {"name": name, "in": "query", "description": description, "required": name == "task"}
    return described | {"schema": schema or {"type": "string"}}


_NAMES = {"type": "array", "items": {"type": "string"}}
QUERY_PARAMETERS: Json = {
    "parameters": [
        _parameter("task", "The task's name."),
        _parameter("learner", "By default, the task's own."),
        _parameter("user", "Who the run is for."),
        _parameter("context", "A flat JSON object. `context.NAME=value` gives one key."),
        _parameter("text", "The request in the user's words. POST keeps them out of URLs and their logs."),
        _parameter("embedding", "The caller's own vector for the request, as a JSON array."),
        _parameter("done", "A step that has already succeeded; repeat it, in order.", _NAMES),
        _parameter("avoid", "A step banned from the rest of the path; repeatable.", _NAMES),
        _parameter("tried", "The attempts that have failed on this job, as a JSON array."),
        _parameter("attempts", "How many the job may have; by default, the task's.", {"type": "integer"}),
        _parameter("job", "Groups a job's attempts."),
    ]
}
