"""An exception followed by lines that begin with "at": Node and the JVM."""

import re

from trodden.domain.distil.findings import ErrorFormat, Fault, Finding, Output, Place, Rank

_HEADING = re.compile(
    r'\s*+(?:Exception in thread "(?P<thread>[^"]*+)" |(?P<uncaught>Uncaught )|\[)?'
    r"(?P<name>(?(thread)[\w.$]++|[\w.$]++(?:(?<=Error)|(?<=Exception)|(?<=Throwable))))"
    r"(?: \[(?P<code>\w++)\])?(?:: ?(?P<message>.*))?$"
)
# A class of any name, which only the frames under it show to be an exception.
_ANY_HEADING = re.compile(
    r"(?P<name>(?:[\w$]++\.)*+[A-Z][\w$]*+)(?: \[(?P<code>\w++)\])?(?:: (?P<message>.*))?$"
)
_CAUSE = re.compile(r"(?:Caused by|\s++\[cause\]): ([\w.$]++)(?: \[\w++\])?(?:: (.*))?")
_JVM_FRAME = re.compile(r"\s++at (?:[^\s/(]*+/){0,2}([^\s(]++)\(([^():]++):(\d{1,9})\)")
_NODE_FRAME = re.compile(
    r"\s++at (?:(?:async |new )?([^(]+) \()?(?:file://)?([^()]+):(\d{1,9}):\d++\)?(?: \{)?$"
)
_NODE_SOURCE = re.compile(r"(?:file://)?(.+):(\d{1,9})$")
MESSAGE_LINES = 25


def _is_frame(line: str) -> bool:
    return line[:1].isspace() and line.lstrip().startswith("at ")


def _place(line: str) -> Place | None:
    frame = _JVM_FRAME.match(line) or _NODE_FRAME.match(line)
    if frame is None:
        return None
    symbol = None if frame[1] is None or "<anonymous>" in frame[1] else frame[1]
    return Place(frame[2], int(frame[3]), symbol, (line.removesuffix(" {"),))


def _first_frame(output: Output, heading: int) -> int | None:
    for at in range(heading + 1, heading + MESSAGE_LINES):
        if _is_frame(output[at]):
            return at
        if _HEADING.match(output[at]):
            break
    return None


def _thrown_at(output: Output, heading: int) -> Place | None:
    """Node shows the source of what nothing caught, with a caret under it."""
    caret = next((at for at in (heading - 1, heading - 2) if set(output[at].strip()) == {"^"}), None)
    source = None if caret is None else _NODE_SOURCE.match(output[caret - 2])
    if caret is None or source is None:
        return None
    return Place(source[1], int(source[2]), None, (source[0], output[caret - 1]))


def _read(output: Output, at: int, heading: re.Match[str]) -> Finding:
    message = heading["message"] or ""
    if heading["code"] not in (None, "Error"):
        message = f"[{heading['code']}] {message}"
    fault = Fault(heading["name"], message, output[at])
    thrown = _thrown_at(output, at)
    marks = heading.groupdict()
    fatal = marks.get("thread") == "main" or marks.get("uncaught") or thrown
    end = _first_frame(output, at)
    if end is None:
        return Finding(Rank.FATAL if fatal else Rank.STATED, fault, at + 1)
    current, suppressed = fault, False
    while True:
        line = output[end]
        if cause := _CAUSE.match(line):
            current, suppressed = Fault(cause[1], cause[2] or "", line), False
            end = (_first_frame(output, end) or end + 1) - 1
        elif not line[:1].isspace() or _HEADING.match(line):
            break
        elif line.lstrip().startswith("Suppressed: "):
            suppressed = True
        elif not suppressed and (place := _place(line)):
            current.places.append(place)
        end += 1
    # The frames of a syntax error are all Node's own.
    if thrown and not thrown.in_library and (fault.place is None or fault.place.in_library):
        fault.places.insert(0, thrown)
    return Finding(Rank.FATAL if fatal else Rank.TRACED, fault, end, None if current is fault else current)


def _read_from_frame(output: Output, at: int, _: re.Match[str]) -> Finding | None:
    heading = _ANY_HEADING.match(output[at - 1])
    return _read(output, at - 1, heading) if heading and _place(output[at]) else None


def _read_thrown_value(output: Output, at: int, _: re.Match[str]) -> Finding | None:
    """What is thrown and is no Error has no frames, and comes straight under the caret."""
    value, thrown = output[at + 1], _thrown_at(output, at + 1)
    if not value or _HEADING.match(value) or not thrown or not thrown.file.endswith(("js", ".ts", "[eval]")):
        return None
    if _is_frame(output[at + 2]):
        return None
    return Finding(Rank.FATAL, Fault(None, value, value, [thrown]), at + 2)


FORMATS = [
    ErrorFormat(_HEADING, _read),
    ErrorFormat(re.compile(r"\s++at "), _read_from_frame),
    ErrorFormat(re.compile(r"\s*+\^++$"), _read_thrown_value),
]
