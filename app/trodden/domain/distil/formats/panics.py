"""Panics and failed tests in Rust and Go."""

import re

from trodden.domain.distil.findings import ErrorFormat, Fault, Finding, Output, Place, Rank

_RUST = re.compile(
    r"thread '([^']*+)'(?: \(\d++\))? panicked at (?:'(.*)', )?([^\s:]++(?::\\[^\s:]++)?):(\d{1,9}):\d++:?$"
)
_GO = re.compile(r"(panic|fatal error): (.*)")
_GO_PLACE = re.compile(r"\t(\S+\.(?:go|s)):(\d{1,9})")
_GO_TEST = re.compile(r"\s*+--- FAIL: (\S++)")
_GO_COMPLAINT = re.compile(r"\s++(\S+\.go):(\d{1,9}): ?(.*)")
NEARBY_LINES = 10


def _read_rust(output: Output, at: int, panic: re.Match[str]) -> Finding:
    thread, main = panic[1], panic[1] == "main"
    in_test = output[at - 1].startswith("---- ") or output[at - 2].startswith("---- ")
    place = Place(panic[3], int(panic[4]), None if main or thread == "<unnamed>" else thread, (output[at],))
    message = panic[2] or output[at + 1]
    sides = [output[n] for n in (at + 2, at + 3) if output[n].lstrip().startswith(("left:", "right:"))]
    rank = Rank.FATAL if main or in_test else Rank.TRACED
    end = at + (1 if panic[2] else 2)
    return Finding(
        rank, Fault("panic", message, message, [place]), end, None, sides, "test" if in_test else None
    )


def _read_go(output: Output, at: int, panic: re.Match[str]) -> Finding:
    fault = Fault(panic[1], panic[2].partition(" [recovered")[0], output[at])
    end = next((n for n in range(at + 1, at + NEARBY_LINES) if output[n].startswith("goroutine ")), None)
    if end is None:
        return Finding(Rank.STATED, fault, at + 1)
    end += 1
    while place := _GO_PLACE.match(output[end + 1]):
        symbol = output[end].rpartition("(")[0] or None
        fault.places.append(Place(place[1], int(place[2]), symbol, (output[end], place[0])))
        end += 2
    return Finding(Rank.FATAL, fault, end)


def _read_go_test(output: Output, at: int, failed: re.Match[str]) -> Finding:
    # A test's last words are its complaint. They follow its verdict, or with -v come before it.
    last = at
    while _GO_COMPLAINT.match(output[last + 1]):
        last += 1
    said = output[last if last > at else at - 1]
    if not (complaint := _GO_COMPLAINT.match(said)):
        return Finding(Rank.STATED, Fault(None, f"{failed[1]} failed", output[at]), at + 1)
    place = Place(complaint[1], int(complaint[2]), failed[1], (output[at],))
    return Finding(Rank.FATAL, Fault(None, complaint[3], said, [place]), last + 1, series="test")


FORMATS = [ErrorFormat(_RUST, _read_rust), ErrorFormat(_GO, _read_go), ErrorFormat(_GO_TEST, _read_go_test)]
