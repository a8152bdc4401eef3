"""Measures of a context, taken from its text."""

import re
from collections.abc import Collection, Iterable

from trodden.domain.distil.facts import Fact

BYTES_PER_TOKEN = 4
TOKEN_RULE = f"UTF-8 bytes ÷ {BYTES_PER_TOKEN}, rounded up"

_QUOTED_NAME = re.compile(r"['\"`\u2018]([\w./-]{1,80})['\"`\u2019]")


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def count_tokens(*texts: str) -> int:
    return -(-sum(map(size_of, texts)) // BYTES_PER_TOKEN)


def landmarks_of(fact: Fact) -> set[str]:
    """An error's files, lines and symbols, with those of its cause."""
    found: set[str | None] = set()
    for error in fact.errors:
        found |= {
            error.exception,
            error.file,
            error.where,
            error.symbol,
            *_QUOTED_NAME.findall(error.message),
        }
    return set(filter(None, found))


def measure(
    text: str,
    tenured: Iterable[str],
    reasoning: Iterable[str],
    tools: Iterable[str],
    raw_tokens: int,
    landmarks: Collection[str],
) -> dict[str, float]:
    """The parts are pieces of the text. The rest of it, such as labels, is neither signal nor tool."""
    thoughts = list(reasoning)
    tokens, reasoning_tokens, tool_tokens = count_tokens(text), count_tokens(*thoughts), count_tokens(*tools)
    return {
        "csr": count_tokens(*tenured, *thoughts) / tokens,
        "tool_to_thought": tool_tokens / max(reasoning_tokens, 1),
        "compaction_loss": sum(landmark not in text for landmark in landmarks) / max(len(landmarks), 1),
        "gte": max(1 - tool_tokens / raw_tokens, 0.0) if raw_tokens else 1.0,
        "tokens": tokens,
        "tool_tokens": tool_tokens,
        "reasoning_tokens": reasoning_tokens,
        "raw_tokens": raw_tokens,
    }
