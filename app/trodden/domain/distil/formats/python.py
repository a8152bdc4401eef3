"""Python's tracebacks and pytest's reports."""

import re
from itertools import takewhile

from trodden.domain.distil.findings import ErrorFormat, Fault, Finding, Output, Place, Rank, split_exception

_TRACEBACK = re.compile(r"( {2}\+ Exception Group )?Traceback \(most recent call last\):$")
_INDENTED = re.compile(r"( ++)Traceback \(most recent call last\):$")
_FRAME = re.compile(r' ++File "([^"]++)", line (\d{1,9})(?:, in (\S++))?')
_GROUP_MARGIN = re.compile(r" ++(?:\| ?|\+-)")
_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
_ENTRY_POINTS = ("<module>", "_run_module_as_main")
MESSAGE_LINES, SOURCE_LINES = 20, 15

_TITLE = re.compile(r"_{1,200}+ (?!_ )(\S.*) _++$")
_PYTEST_PLACE = re.compile(r"([^\s:]++(?::\\[^\s:]++)?):(\d{1,9}):(?: in (\S++)| ([\w.]++))?$")
_EXPLANATION = re.compile(r"E {3}")
_DEFINITION = re.compile(r"[> ] ++(?:async )?def (\w++)")
_VERDICT = re.compile(r"(?:FAILED|ERROR) ([^\s:]+\.py)(?:::(\S++))?(?: - (.*))?$")


class _Dedented(Output):
    def __init__(self, output: Output, indent: str) -> None:
        super().__init__(output.whole)
        self._indent = indent

    def __getitem__(self, at: int) -> str:
        return super().__getitem__(at).removeprefix(self._indent)


def _read_one(output: Output, at: int) -> tuple[Fault | None, int]:
    """The frames from this line on, and the exception that follows them."""
    places: list[Place] = []
    while (line := output[at]).startswith(" "):
        if frame := _FRAME.match(line):
            source = output[at + 1] if output[at + 1].startswith("    ") else ""
            places.append(Place(frame[1], int(frame[2]), frame[3], (line, source)))
        at += 1
    if not line:
        return None, at
    return Fault(*split_exception(line), line, places[::-1]), at + 1


def _next_in_chain(output: Output, after: int) -> int | None:
    for at in range(after, after + MESSAGE_LINES):
        if output[at].startswith(_CHAINED):
            return next((n + 1 for n in range(at + 1, at + 4) if _TRACEBACK.match(output[n])), None)
        if _TRACEBACK.match(output[at]):
            break
    return None


def _read_traceback(output: Output, at: int, start: re.Match[str]) -> Finding | None:
    return _read_group(output, at) if start[1] else _read_chain(output, at)


def _read_indented(output: Output, at: int, start: re.Match[str]) -> Finding | None:
    """As pip and other wrappers quote it."""
    return _read_chain(_Dedented(output, start[1]), at)


def _read_chain(output: Output, at: int) -> Finding | None:
    fault, end = _read_one(output, at + 1)
    cause = None
    while fault and (following := _next_in_chain(output, end)) is not None:
        if output[following - 1].startswith(" "):
            return _read_group(output, following - 1)
        later, end = _read_one(output, following)
        if later is None:
            break
        cause, fault = cause or fault, later
    finding = _finding(fault, end, cause)
    if finding and fault:
        finding.more = _rest_of_message(output, end, fault)
        fault.message = fault.message or "".join(finding.more[:1])
    return finding


def _rest_of_message(output: Output, at: int, fault: Fault) -> list[str]:
    """Nothing marks a message's end, so only a colon or an indent shows that it goes on."""
    lines = list(takewhile(lambda line: line and "Traceback (" not in line, (output[at], output[at + 1])))
    return lines if fault.said.endswith(":") or any(line.startswith(" ") for line in lines) else []


def _finding(fault: Fault | None, end: int, cause: Fault | None) -> Finding | None:
    if fault is None:
        return Finding(Rank.EPILOGUE, Fault(None, "a traceback was cut short", ""), end)
    # An exception that nothing caught has come up through the program's first frame.
    uncaught = not fault.places or fault.places[-1].symbol in _ENTRY_POINTS
    return Finding(Rank.FATAL if uncaught else Rank.TRACED, fault, end, cause)


def _read_group(output: Output, at: int) -> Finding | None:
    """An exception group, with its first member as the cause."""
    end, bare = at + 1, []
    while margin := _GROUP_MARGIN.match(output[end]):
        bare.append(output[end][margin.end() :])
        end += 1
    inner = Output(bare)
    group, after = _read_one(inner, 0)
    while inner[after].startswith(("+", "-")) or inner[after].endswith("(most recent call last):"):
        after += 1
    return _finding(group, end, _read_one(inner, after)[0])


def _read_syntax_error(output: Output, at: int, _: re.Match[str]) -> Finding | None:
    """In the script that was run, it has no heading."""
    fault, end = _read_one(Output([output[n] for n in range(at, at + 5)]), 0)
    known = fault is not None and fault.exception in ("SyntaxError", "IndentationError", "TabError")
    return _finding(fault, at + end, None) if known else None


def _read_section(output: Output, at: int, title: re.Match[str]) -> Finding | None:
    """One failed test. What the test printed is passed over with it, whatever errors that holds."""
    end = at + 1
    while end < len(output) and not (output[end].startswith("===") or _TITLE.match(output[end])):
        end += 1
    parts: list[list[str]] = [[]]
    for line in map(output.__getitem__, range(at + 1, end)):
        if line.startswith("---") and " Captured " in line:
            break
        if line.startswith(_CHAINED):
            parts.append([])
        parts[-1].append(line)
    faults = [fault for part in parts if (fault := _pytest_fault(part))]
    if not faults:
        return None
    cause = faults[0] if faults[1:] else None
    return Finding(Rank.FATAL, faults[-1], end, cause, [f"test: {title[1]}"], "pytest")


def _read_untitled(output: Output, at: int, _: re.Match[str]) -> Finding | None:
    """The end of a failed test's report, as `tail` leaves it."""
    end = at + 1
    while output[end] == "E" or output[end].startswith("E "):
        end += 1
    end += 2 if _PYTEST_PLACE.match(output[end + 1]) else 0
    source = [line for n in range(at - SOURCE_LINES, at) if not (line := output[n]).startswith("E")]
    fault = _pytest_fault(source + [output[n] for n in range(at, end)])
    if fault is None:
        return None
    return Finding(Rank.FATAL if fault.places else Rank.STATED, fault, end, series="pytest")


def _pytest_fault(lines: list[str]) -> Fault | None:
    told = [line[1:].strip() for line in lines if line.startswith("E  ")]
    if not told:
        heading = next((at for at, line in enumerate(lines) if _TRACEBACK.match(line)), None)
        return None if heading is None else _read_one(Output(lines), heading + 1)[0]
    places: list[Place] = []
    symbol, source, named = None, "", None
    for at, line in enumerate(lines):
        if definition := _DEFINITION.match(line):
            symbol = symbol or definition[1]
        if line.startswith(">"):
            source = line[1:]
        elif place := _PYTEST_PLACE.match(line):
            source = "".join(lines[at + 1 : at + 2]) if place[3] else source
            places.append(Place(place[1], int(place[2]), place[3] or symbol, (line, source)))
            symbol, source, named = None, "", place[4]
    if frame := _FRAME.match(f" {told[0]}"):
        places.append(Place(frame[1], int(frame[2]), None, tuple(told[:2])))
        told = told[-1:]
    return _asserted(told[0], places[::-1], named)


def _asserted(text: str, places: list[Place], named: str | None = None) -> Fault:
    exception, message = split_exception(text)
    return Fault(
        exception or named or ("AssertionError" if text[:6] == "assert" else None), message, text, places
    )


def _read_verdict(output: Output, at: int, verdict: re.Match[str]) -> Finding:
    """All that is left where tracebacks are turned off."""
    fault = _asserted(verdict[3] or "the test failed", [Place(verdict[1], 0, verdict[2])])
    fault.said = output[at]
    return Finding(Rank.FATAL, fault, at + 1, series="pytest")


FORMATS = [
    ErrorFormat(_TRACEBACK, _read_traceback),
    ErrorFormat(_INDENTED, _read_indented),
    ErrorFormat(_FRAME, _read_syntax_error),
    ErrorFormat(_TITLE, _read_section),
    ErrorFormat(_EXPLANATION, _read_untitled),
    ErrorFormat(_VERDICT, _read_verdict),
]
