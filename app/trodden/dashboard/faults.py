"""A refusal, taken apart by field, so that each part can stand beside its field and use its label."""

import re

from trodden.domain.errors import Problem

_BETWEEN_FAULTS = re.compile(r"; (?=[a-z_]+(?:[.\[][^:;]*)?: )")
# The API speaks to programmers.
_PLAIN_WORDS = {
    "a valid integer": "a whole number",
    "a valid dictionary or instance of Graph": "an object",
    "a valid dictionary": "an object",
    "a valid list": "a list",
    "a valid string": "a name in quotes",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
}


class Faults:
    def __init__(self, refused: Problem | None) -> None:
        self._parts = [] if refused is None else _BETWEEN_FAULTS.split(refused.detail)
        self._worded: dict[str, str] = {}

    def of(self, name: str, label: str) -> str:
        """What is wrong with a field, if anything."""
        own = []
        for part in self._parts:
            if found := re.fullmatch(rf"{re.escape(name)}([.\[].*?)?: (.*)", part, re.DOTALL):
                place, mend = found.groups()
                for technical, plain in _PLAIN_WORDS.items():
                    mend = mend.replace(f"should be {technical}", f"should be {plain}")
                where = f", at {place.removeprefix('.')}" if place else ""
                self._worded[part] = f"{label}{where}: {mend}"
                own.append(self._worded[part])
        return "; ".join(own)

    @property
    def summary(self) -> str:
        """All of it, with the labels of the fields that have been drawn so far."""
        return "; ".join(self._worded.get(part, part) for part in self._parts)
