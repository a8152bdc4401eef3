"""From what a terminal was sent to the lines that a person would have seen."""

import re

from trodden.domain.distil.masking import mask, mask_private_keys

# Of a longer output, the middle is passed over.
FIRST_LINES, LAST_LINES = 50_000, 150_000
# How much of a line is searched, and how much of one is kept.
LINE_READ, LINE_KEPT = 1000, 200

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[()][0-9A-Z]|[=>78MDEc])"
)
_JUNK = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffd]++")
# What CI runners and Compose put before every line.
_RELAYED = re.compile(r"(?:[\w.-]{1,60}[_-]\d{1,3} {1,20}\| )?(?:\d{4}-\d\d-\d\dT[\d:.]{8,20}Z )?")


def lines_of(raw: str) -> list[str]:
    text = _ESCAPES.sub("", raw).replace("\r\n", "\n").replace("\r", "\n")
    # Junk often runs straight into the next message, which would then not start its line.
    text = _JUNK.sub("\n", mask_private_keys(text))
    if text.count("\n") > FIRST_LINES + LAST_LINES:
        lines = text.split("\n", FIRST_LINES)[:-1] + text.rsplit("\n", LAST_LINES)[1:]
    else:
        lines = text.split("\n")
    return [line[_prefix(line) :].rstrip() for line in lines]


def _prefix(line: str) -> int:
    relayed = _RELAYED.match(line)
    return relayed.end() if relayed else 0


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def one_line(text: str) -> str:
    return " ".join(_JUNK.sub(" ", _ESCAPES.sub("", text)).split())


def kept(text: str, most: int = LINE_KEPT) -> str:
    """Fit to store. It is masked before it is cut, since half of a secret may no longer look like one."""
    read = one_line(text[:LINE_READ])
    if len(text) > LINE_READ and " " in read:
        read = f"{read.rpartition(' ')[0]} …"
    return clip(mask(read), most)
