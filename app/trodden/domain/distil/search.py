"""Finding the error that ended a run, among warnings and errors that it survived."""

import re
from collections.abc import Iterator

from trodden.domain.distil.findings import Finding, Output, Rank
from trodden.domain.distil.formats import compilers, http, panics, plain, python, stacks

FORMATS = [
    *python.FORMATS,
    *panics.FORMATS,
    *compilers.FORMATS,
    *http.FORMATS,
    *stacks.FORMATS,
    *plain.FORMATS,
]
# Every format's first line has one of these, in lower case. Most lines have none, and cost one search.
_SUSPECT = re.compile(
    r'err|exception|throwable|traceback|file "|_ |fail|panic|fatal|critical|severe|\.go:|undefined|multiple'
    r"|http/|\{|<title|<h1|curl:|\*\*\*|not |no s|denied|fault|killed|memory|dumped"
    r"|^e   |unable|refused|timed out|timeout|invalid|^\s++(?:at |\^)|^\^"
)
_GOES_ON = re.compile(
    r"(?i)\b(?:retrying|will retry|ignor(?:ed|ing)|non-?fatal|handled|recovered|continuing|falling back"
    r"|suppressed|harmless|caught)\b"
)
# Python prints these for a thread, a finaliser or an exit handler, and its exit code stays as it was.
_ASIDE = ("Exception ignored", "Exception in thread", "Error in atexit")
CLOSING_LINES = 3


def telling_lines(output: Output, most: int) -> list[int]:
    """The last lines that are neither blank nor routine, in order."""
    found: list[int] = []
    for at in range(len(output) - 1, -1, -1):
        line = output[at]
        worded = sum(map(str.isalnum, line[:200])) > 0
        if worded and not plain.NOISE.match(line) and not plain.EPILOGUE.match(line):
            found.append(at)
            if len(found) == most:
                break
    return found[::-1]


def ending_error(*outputs: Output) -> Finding | None:
    """Of equally likely errors, a later output's wins."""
    best = None
    for output in outputs:
        for finding in _findings(output):
            follows = best is not None and finding.series is not None and finding.series == best.series
            if best is None or finding.rank >= best.rank + follows:
                best = finding
    return best


def _findings(output: Output) -> Iterator[Finding]:
    """A reader's lines are not read again, which keeps the time linear."""
    closing = next(iter(telling_lines(output, CLOSING_LINES)), 0)
    at = 0
    while at < len(output):
        line, end = output[at], at + 1
        if _SUSPECT.search(line.lower()):
            for start, read in FORMATS:
                if (match := start.match(line)) and (finding := read(output, at, match)):
                    finding.rank = _rank_in_place(output, at, finding, finding.end > closing)
                    end = max(end, finding.end)
                    yield finding
                    break
        at = end


def _rank_in_place(output: Output, at: int, finding: Finding, closes: bool) -> Rank:
    """What stands round an error says whether the program lived on."""
    rank, before = finding.rank, output[at - 1]
    if finding.series or rank <= Rank.MENTIONED:
        return rank
    if before.startswith(_ASIDE) and output[at].startswith("Traceback"):
        return Rank.MENTIONED
    if rank < Rank.TRACED:
        if _GOES_ON.search(output[at]):
            return Rank.MENTIONED
        return rank if not closes else Rank.TRACED if rank == Rank.STATED else Rank.SURVIVED
    # A line that introduces the next trace says nothing of this one.
    goes_on = _GOES_ON.search(output[finding.end]) and not _introduces(output, finding.end)
    if goes_on or (not closes and _GOES_ON.search(before)):
        return Rank.SURVIVED if rank == Rank.FATAL else Rank.STATED
    return Rank.TRACED if not closes and "ERROR" in before else rank


def _introduces(output: Output, at: int) -> bool:
    return output[at].startswith(_ASIDE) or output[at].endswith(":")
