"""Diagnostics of gcc, clang, the linker, javac, Maven, tsc, Go and rustc. The first of them is the cause."""

import re

from trodden.domain.distil.findings import ErrorFormat, Fault, Finding, Output, Place, Rank

_FILE = r"(?P<file>(?:[A-Z]:\\)?[^\s:(][^:(]{0,300}+)"
_LINE = r"(?P<line>\d{1,9})"
_DIAGNOSTICS = [
    rf"{_FILE}:{_LINE}(?::\d++)?: (?:fatal )?error: (?P<message>.*)",
    rf"{_FILE}[(:]{_LINE}[,:]\d++(?:\):| -) error (?P<message>[A-Z]++\d++: .*)",
    rf"\[ERROR\] {_FILE}:\[{_LINE},\d++\] (?P<message>.*)",
    rf"(?:vet: )?(?P<file>[^\s:]++(?<=\.go)):{_LINE}:\d++: (?P<message>.*)",
    rf"(?:\S*ld: )?{_FILE}:(?:{_LINE}:?)?(?:\([^)]*+\):)? (?P<message>(?:undefined ref|multiple def).*)",
]
_FUNCTION = re.compile(r"[Ii]n (?:member )?function [\u2018'`](.+)[\u2019']:$")
_QUOTED_SOURCE = re.compile(r"\s*+\d++ \|(.*)")
# Configure scripts compile these to see what fails.
_PROBE = re.compile(r"conftest\.c|CMakeTmp|CMakeScratch|TryCompile")
_RUSTC = re.compile(r"error(?:\[(E\d{4})\])?: (.*)")
_RUSTC_PLACE = re.compile(r"\s*+--> (.+):(\d{1,9}):\d++$")
SERIES = "compiler"


def _read(output: Output, at: int, diagnostic: re.Match[str]) -> Finding:
    function = _FUNCTION.search(output[at - 1][-200:])
    message, following = diagnostic["message"], [output[n] for n in range(at + 1, at + 4)]
    source = following[:1] if _QUOTED_SOURCE.match(following[0]) or following[1].strip() == "^" else []
    for line in following:
        if (named := line.removeprefix("[ERROR]").strip()).startswith("symbol:"):
            message += f" ({named})"
    place = Place(diagnostic["file"], int(diagnostic["line"] or 0), function and function[1], tuple(source))
    rank = Rank.MENTIONED if _PROBE.search(place.file) else Rank.FATAL
    return Finding(rank, Fault("error", message, output[at], [place]), at + 1, series=SERIES)


def _read_rustc(output: Output, at: int, error: re.Match[str]) -> Finding | None:
    where = _RUSTC_PLACE.match(output[at + 1])
    if where is None:
        return None
    following = [output[n] for n in range(at + 2, at + 14)]
    quoted = next((n for n, line in enumerate(following) if line.lstrip().startswith(f"{where[2]} |")), None)
    said = (output[at + 1], *(() if quoted is None else following[quoted : quoted + 2]))
    fault = Fault(error[1] or "error", error[2], output[at], [Place(where[1], int(where[2]), None, said)])
    return Finding(Rank.FATAL, fault, at + 2, series=SERIES)


FORMATS = [
    *(ErrorFormat(re.compile(pattern), _read) for pattern in _DIAGNOSTICS),
    ErrorFormat(_RUSTC, _read_rustc),
]
