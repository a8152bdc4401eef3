"""The distillate of one tool call."""

from dataclasses import dataclass, field
from functools import lru_cache

from trodden.domain.distil.cleaning import clip, kept, lines_of
from trodden.domain.distil.findings import Fault, Finding, Output, Rank
from trodden.domain.distil.search import ending_error, telling_lines
from trodden.domain.distil.signatures import signature_of_line

MAX_LINES, LINES_WITHOUT_ERROR = 5, 3
MAX_NAME, MAX_FILE = 120, 300
REMEMBERED_LENGTH = 500


@dataclass(frozen=True)
class Error:
    message: str
    exception: str | None = None
    file: str | None = None
    line: int | None = None
    symbol: str | None = None

    @property
    def words(self) -> str:
        return ": ".join(filter(None, (self.exception, self.message)))

    @property
    def where(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part)

    def __str__(self) -> str:
        place = " in ".join(filter(None, (self.where, self.symbol)))
        return f"{self.words} ({place})" if place else self.words


@dataclass(frozen=True)
class Fact:
    summary: str
    lines: list[str] = field(default_factory=list)
    exit_code: int | None = None
    exception: str | None = None
    message: str | None = None
    file: str | None = None
    line: int | None = None
    symbol: str | None = None
    # The root of a chain of errors.
    cause: Error | None = None
    signature: str | None = None

    @property
    def errors(self) -> list[Error]:
        """The error that ended the call, and then its cause."""
        if self.message is None:
            return []
        own = Error(self.message, self.exception, self.file, self.line, self.symbol)
        return [own, self.cause] if self.cause else [own]

    @property
    def headline(self) -> str:
        """The error without its places. Its signature is this fact's."""
        return _headline(self.errors)


def distil(stdout: str = "", stderr: str = "", exit_code: int | None = None, success: bool = False) -> Fact:
    """Errors are sought only in the output of a call that failed."""
    out, err = Output(lines_of(stdout)), Output(lines_of(stderr))
    if success:
        lines = _last_words(out) or _last_words(err)
        return Fact(lines[-1] if lines else "no output", lines, exit_code)
    ending = "" if exit_code is None else f"exit {exit_code}: "
    errors, lines = _errors(out, err)
    if not errors:
        return Fact(f"{ending}no output", [], exit_code)
    error, cause = errors[0], next(iter(errors[1:]), None)
    return Fact(
        ending + ", caused by ".join(map(str, errors)),
        lines,
        exit_code,
        error.exception,
        error.message,
        error.file,
        error.line,
        error.symbol,
        cause,
        signature_of_line(_headline(errors)),
    )


def signature(error: str) -> str:
    """The same for errors with the same cause. A short, plain message is its own signature."""
    return _remembered(error) if len(error) <= REMEMBERED_LENGTH else _signature(error)


def _signature(error: str) -> str:
    line = error.strip()
    if line.isprintable() and not line.startswith(("{", "[{", "<")):
        return signature_of_line(line)
    return signature_of_line(_headline(_errors(Output([]), Output(lines_of(error)))[0]))


_remembered = lru_cache(4096)(_signature)


def _headline(errors: list[Error]) -> str:
    return ", caused by ".join(error.words for error in errors)


def _errors(out: Output, err: Output) -> tuple[list[Error], list[str]]:
    finding = ending_error(out, err)
    if finding is None or finding.rank == Rank.EPILOGUE:
        if lines := _last_words(err, routine=False) or _last_words(out, routine=False):
            return [Error(lines[-1])], lines
        if finding is None:
            lines = _last_words(err) or _last_words(out)
            return [Error(line) for line in lines[-1:]], lines
    return [_error(fault) for fault in (finding.fault, finding.cause) if fault], _evidence(finding)


def _error(fault: Fault) -> Error:
    exception, place = fault.exception and kept(fault.exception, MAX_NAME), fault.place
    if place is None:
        return Error(kept(fault.message), exception)
    # A long path's end says the most.
    file = clip(kept(place.file, 10 * MAX_FILE)[::-1], MAX_FILE)[::-1]
    symbol = None if place.symbol in (None, "<module>") else kept(place.symbol or "", MAX_NAME)
    return Error(kept(fault.message), exception, file, place.line or None, symbol)


def _evidence(finding: Finding) -> list[str]:
    """The output's own lines, the most telling first."""
    fault, cause = finding.fault, finding.cause
    said = [fault.said, *(fault.place.said if fault.place else ())]
    if cause:
        said += [cause.said, *(cause.place.said if cause.place else ())]
    said += [*finding.more, *(fault.places[0].said[:1] if fault.places else ())]
    return list(dict.fromkeys(filter(None, map(kept, said))))[:MAX_LINES]


def _last_words(output: Output, routine: bool = True) -> list[str]:
    """With `routine`, a last routine line stands in where there is no other."""
    found = telling_lines(output, LINES_WITHOUT_ERROR)
    if not found and routine:
        found = [at for at in range(len(output)) if output.whole[at]][-1:]
    return [line for at in found if (line := kept(output.whole[at]))]
