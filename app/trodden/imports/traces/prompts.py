"""The request in a span's attributes: the last thing that its user said."""

import re
from typing import Any

from trodden.domain import json_text, limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden_learners.features.words import both_ends

MESSAGES, INPUT, AI_PROMPT = "gen_ai.input.messages", "input.value", "ai.prompt"
# Older GenAI instrumentation, and OpenInference, give each field of each message an attribute.
_FLAT = re.compile(
    r"(?:gen_ai\.prompt|llm\.input_messages)\.(\d{1,6})\.(?:message\.)?"
    r"(role|content|contents\.\d{1,6}\.message_content\.text)"
)
_USERS = ("user", "human")
# Where frameworks put the request, in an input that is an object.
_HOLDERS = ("messages", "input", "question", "query", "prompt", "task", "text", "content", "parts")
MAX_DEPTH = 6


def holds_prompt(key: str) -> bool:
    return key in (MESSAGES, INPUT, AI_PROMPT) or _FLAT.fullmatch(key) is not None


def read_prompt(attributes: Json, is_run: bool) -> str:
    """`input.value` is read only of a span that may be a run: elsewhere it holds arguments."""
    text = _words(_decoded(attributes.get(MESSAGES))) or _words(_flat_messages(attributes))
    if not text and is_run:
        text = _words(_decoded(attributes.get(INPUT) or attributes.get(AI_PROMPT)))
    return both_ends(text, limits.TEXT // 2).replace("\0", " ").encode(errors="replace").decode()


def _decoded(value: Any) -> Any:
    """JSON that an SDK cut short says nothing, since its end would have been the request."""
    if not (isinstance(value, str) and re.match(r'\s*(\[\s*)*(\{\s*"|\[\s*")', value[:100])):
        return value
    try:
        return json_text.loads(value, "input")
    except (ValueError, Problem):
        return None


def _flat_messages(attributes: Json) -> list[Json]:
    messages: dict[int, Json] = {}
    for key, value in attributes.items():
        if found := _FLAT.fullmatch(key):
            message = messages.setdefault(int(found[1]), {"content": []})
            if found[2] == "role":
                message["role"] = value
            else:
                message["content"].append(_decoded(value) or value)
    return [messages[number] for number in sorted(messages)]


def _words(value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return value
    if depth > MAX_DEPTH:
        return ""
    if isinstance(value, dict):
        if value.get("type", "text") not in ("text", "input_text", "message", *_USERS):
            return ""
        # LangChain wraps a message's fields in `data`.
        found = (_words(value[key], depth + 1) for key in (*_HOLDERS, "data") if key in value)
        return next(filter(None, found), "")
    if not isinstance(value, list):
        return ""
    if not any(map(_speaker, value)):
        return "\n".join(filter(None, (_words(part, depth + 1) for part in value)))
    said = (
        each[1] if isinstance(each, list) else each for each in reversed(value) if _speaker(each) in _USERS
    )
    return next(filter(None, (_words(each, depth + 1) for each in said)), "")


def _speaker(message: Any) -> Any:
    """None for a part of a message."""
    if isinstance(message, list) and len(message) == 2 and isinstance(message[0], str):
        return message[0]
    if not isinstance(message, dict):
        return None
    return message.get("role") or (message.get("type") if message.get("type") in ("human", "ai") else None)
