"""What a format's reader finds in an output."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from trodden.domain.distil.cleaning import LINE_READ

_LIBRARY = re.compile(
    r"(?:site|dist)-packages|node_modules|[/\\][Ll]ib[/\\]python\d|^<frozen |^node:|^internal/"
    r"|^/rustc/|/\.cargo/registry/|/pkg/mod/|/src/(?:runtime|testing)/"
    r"|^(?:java|javax|jdk|sun|com\.sun|kotlin|scala|org\.(?:junit|springframework|apache))\."
)


class Rank(IntEnum):
    """How surely an error is the one that ended the run."""

    EPILOGUE = 0
    MENTIONED = 1
    LOGGED = 2
    STATED = 3
    SURVIVED = 4
    TRACED = 5
    FATAL = 6


class Place(NamedTuple):
    file: str
    line: int
    symbol: str | None = None
    # The lines of output that tell of it.
    said: tuple[str, ...] = ()

    @property
    def in_library(self) -> bool:
        java_class = self.symbol if self.file.endswith(".java") else None
        return bool(_LIBRARY.search(self.file) or _LIBRARY.search(java_class or ""))


@dataclass(slots=True)
class Fault:
    exception: str | None
    message: str
    said: str
    # The innermost first.
    places: list[Place] = field(default_factory=list)

    @property
    def place(self) -> Place | None:
        """The innermost in the program's own code, since that is where a mend would go."""
        own = (place for place in self.places if not place.in_library)
        return next(own, self.places[0] if self.places else None)


@dataclass(slots=True)
class Finding:
    rank: Rank
    fault: Fault
    # The line after its last.
    end: int
    # The root of a chain of errors.
    cause: Fault | None = None
    more: Sequence[str] = ()
    # Of equals the last ended the run, but within a series, such as a compiler's, the first matters most.
    series: str | None = None


class Output:
    def __init__(self, lines: list[str]) -> None:
        self.whole = lines

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, at: int) -> str:
        """As much of a line as is searched. Beyond either end, lines are blank."""
        return self.whole[at][:LINE_READ] if 0 <= at < len(self.whole) else ""


class ErrorFormat(NamedTuple):
    # Matches the line at which such an error starts.
    start: re.Pattern[str]
    read: Callable[[Output, int, re.Match[str]], Finding | None]


def split_exception(text: str) -> tuple[str | None, str]:
    """ "KeyError: 'a'" as its class and its message."""
    name, _, message = text.partition(": ")
    name = name.removesuffix(":")
    last = name.rpartition(".")[2]
    named = name.replace(".", "").replace("$", "").replace("<locals>", "").isidentifier()
    return (name, message) if named and (last[:1].isupper() or "." in name) else (None, text)
