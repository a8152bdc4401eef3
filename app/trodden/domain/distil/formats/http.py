"""Failed HTTP answers: a status line with its body, or a JSON or HTML body alone."""

import re
from typing import Any

import orjson

from trodden.domain.distil.cleaning import LINE_READ
from trodden.domain.distil.findings import ErrorFormat, Fault, Finding, Output, Rank

_STATUS = re.compile(r"(?:< )?HTTP/\d(?:\.\d)? ([45]\d\d)\b ?(.*)")
_HEADER = re.compile(r"(?:< )?[\w-]++: |[<*{}](?: |$)(?!\")")
_JSON = re.compile(r'\[?\{(?:\s*+"|$)')
_PAGE = re.compile(r"(?i).*?<(?:title|h1)>(?:error:? )?([45]\d\d)\b[ :-]*+([^<]*+)")
_TAG = re.compile(r"<[^<>]*+>")
_MESSAGES = ("message", "detail", "error_description", "msg", "errorMessage", "title", "reason")
_NESTS = ("error", "errors", "detail", "err")
_LOG_LEVELS = {"error": Rank.LOGGED, "fatal": Rank.STATED, "critical": Rank.STATED}
HEADER_LINES, BODY_LINES, BODY_CHARACTERS, DEPTH = 80, 500, 1_000_000, 4


def _json_at(output: Output, at: int) -> tuple[dict[str, Any], int] | None:
    end = at + 1
    if output[at] in ("{", "[{"):
        while end < min(at + BODY_LINES, len(output)) and output[end][:1] in (" ", "\t", '"'):
            end += 1
        end += 1
    text = "".join(output.whole[at:end])[:BODY_CHARACTERS]
    try:
        body = orjson.loads(text[text.find("{") : text.rfind("}") + 1])
    except ValueError:
        return None
    return body, end


def _message(value: Any, depth: int = DEPTH) -> str:
    """The most specific words in a body, after its code if it has one."""
    if isinstance(value, list):
        return _message(value[0], depth - 1) if value and depth else ""
    if not isinstance(value, dict) or not depth:
        return value[:LINE_READ] if isinstance(value, str) else ""
    own = next((value[key] for key in _MESSAGES if value.get(key) and isinstance(value[key], str)), "")
    code = next((value[key] for key in ("code", "type") if isinstance(value.get(key), str)), "")
    inner = next((text for key in _NESTS if (text := _message(value.get(key), depth - 1))), "")
    parts = ["" if "/" in code or code in ("error", "about:blank") else code, inner, own[:LINE_READ]]
    return ": ".join(dict.fromkeys(filter(None, parts)))


def _status_in(body: dict[str, Any]) -> int | None:
    for holder in (body, body.get("error")):
        for key in ("status", "statusCode", "status_code", "code"):
            if isinstance(holder, dict) and type(status := holder.get(key)) is int and 400 <= status < 600:
                return status
    return None


def _read_json(output: Output, at: int, _: re.Match[str]) -> Finding | None:
    if (found := _json_at(output, at)) is None:
        return None
    body, end = found
    status, message, rank = _status_in(body), _message(body), Rank.STATED
    if isinstance(level := body.get("level", body.get("severity")), str):
        rank = _LOG_LEVELS.get(level.lower(), Rank.EPILOGUE)
    elif not (status or any(body.get(key) for key in _NESTS)):
        rank = Rank.MENTIONED if message else Rank.EPILOGUE
    said = output[at] if end == at + 1 else " ".join(output[n] for n in range(at, min(end, at + 20)))
    return Finding(rank, Fault(f"HTTP {status}" if status else None, message or said, said), end)


def _read_answer(output: Output, at: int, status: re.Match[str]) -> Finding:
    start = at + 1
    while start < at + HEADER_LINES and (not output[start] or _HEADER.match(output[start])):
        if output[start] == "{" or (start > at + 1 and not output[start - 1] and output[start]):
            break
        start += 1
    more = [output[n] for n in range(at + 1, start) if "retry-after:" in output[n].lower()]
    first, end, told = output[start], start, ""
    if (opening := _JSON.match(first)) and (body := _read_json(output, start, opening)):
        told, end, more = body.fault.message, body.end, [body.fault.said, *more]
    elif first.startswith("<"):
        while end < start + BODY_LINES and output[end].lstrip().startswith("<"):
            end += 1
    elif first and not output[start - 1] and not first.startswith("HTTP/"):
        told, end, more = first, start + 1, [first, *more]
    message = ": ".join(dict.fromkeys(filter(None, (status[2], told))))
    return Finding(Rank.STATED, Fault(f"HTTP {status[1]}", message, output[at]), end, more=more)


def _read_page(output: Output, at: int, page: re.Match[str]) -> Finding:
    end = at + 1
    while output[end].lstrip().startswith("<"):
        end += 1
    return Finding(Rank.STATED, Fault(f"HTTP {page[1]}", page[2], _TAG.sub(" ", page[0])), end)


FORMATS = [ErrorFormat(_STATUS, _read_answer), ErrorFormat(_JSON, _read_json), ErrorFormat(_PAGE, _read_page)]
