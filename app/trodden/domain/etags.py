"""Versions of a task's settings and of its lock, so that one writer does not undo another unawares."""

import hashlib
import re

import orjson

from trodden.domain.errors import Problem
from trodden.domain.fields import Json

_TAG = re.compile(r'(?:W/)?"[^"]*"')


def settings_tag(task_id: int, stored: Json) -> str:
    """Outcomes leave it as it is, or a busy task could never be written on a condition."""
    return _tag([task_id, stored])


def lock_tag(stored: Json) -> str:
    return _tag(stored)


def _tag(content: object) -> str:
    digest = hashlib.blake2b(orjson.dumps(content, option=orjson.OPT_SORT_KEYS), digest_size=12)
    return f'"{digest.hexdigest()}"'


def check_match(if_match: str | None, current: str | None, what: str) -> None:
    """`current` is None for what is not there."""
    if if_match is None or (current and (if_match.strip() == "*" or current in _TAG.findall(if_match))):
        return
    cause = f"the {what} has another ETag now" if current else f"there is no such {what} now"
    raise Problem(412, "changed", f"If-Match: {cause}, so nothing was changed. Read it again.")
