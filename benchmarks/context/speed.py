"""The distiller's time on ordinary and on awkward output, at two sizes. Linear time gives a ratio near 4."""

import time
from collections.abc import Callable, Iterator

from trodden.domain.distil.facts import distil, signature

SMALL, LARGE = 250_000, 1_000_000
TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 9, in <module>\n    f()\nKeyError: 7\n'
ORDINARY = {"warnings": "2026-03-01 12:00:00 WARNING pool: connection 17 was slow\n", "tracebacks": TRACEBACK}
# The openings of what the patterns look for, none of them ever closed.
AWKWARD = [
    *(
        "a",
        "1",
        " ",
        "\n",
        "_ ",
        "a.",
        "a/",
        "a-",
        "a:",
        "1.",
        "\\",
        "\x1b[",
        "\x1b]",
        "{\n",
        '{"error":',
        "<h1>",
    ),
    *(
        "error ",
        "Error\n",
        "Error: x\n  at ",
        "Caused by: a\n",
        "  at a:1",
        "panic: x\n",
        "--- FAIL: T\n",
        "assertion ",
    ),
    *(
        "HTTP/1.1 500\n",
        "___ t ___\n",
        '  File "a", line 1\n',
        "token='",
        "://a:",
        "sk-",
        "eyJ",
        "bearer ",
        "a@",
    ),
    "E   x\n",
    "-----BEGIN PRIVATE KEY-----",
]


def seconds(work: Callable[[str], object], text: str) -> float:
    began = time.process_time()
    work(text)
    return time.process_time() - began


def _times(piece: str) -> tuple[float, float]:
    small, large = (seconds(distil, piece * (size // len(piece))) for size in (SMALL, LARGE))
    return small, large


def report() -> Iterator[str]:
    yield "| output | seconds for 1 MB | ÷ seconds for 0.25 MB |\n| --- | --- | --- |"
    # Each also in lines just short of what is searched, where a pattern has the most room to go back.
    wrapped = [f"{(piece * 1000)[:980]} error\n" for piece in AWKWARD if "\n" not in piece]
    worst = max(((*_times(piece), piece) for piece in AWKWARD + wrapped), key=lambda row: row[1])
    rows = {name: _times(piece) for name, piece in ORDINARY.items()}
    rows[f"the slowest of {len(AWKWARD + wrapped)} awkward ones, {worst[2][:12]!r}"] = worst[:2]
    for name, (small, large) in rows.items():
        yield f"| {name} | {large:.2f} | {large / small:.1f} |"
    for name, error in {"line": "no reply from 10.0.0.7 after 7 s", "traceback": TRACEBACK}.items():
        taken = sum(seconds(signature, error.replace("7", str(n))) for n in range(2000)) / 2000
        yield f"\nThe signature of a {name} not seen before: {taken * 1e6:.0f} µs"
