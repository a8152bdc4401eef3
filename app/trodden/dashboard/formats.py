"""Numbers and times as people read them. Each is a filter in templates, and shows None as a dash."""

import math
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import orjson

from trodden.domain.times import seconds_of
from trodden_learners.core.intervals import Estimate

UNKNOWN = "–"
TIME_UNITS = (("h", 3_600_000), ("min", 60_000), ("s", 1000))


def percent(share: float | None) -> str:
    """Never rounds a near miss to all or nothing."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def bounds(success: Any) -> str:
    """An interval, rounded outwards."""
    _, low, high = _parts(success)
    scale = 10 if high - low < 0.02 else 1
    return (
        f"{math.floor(low * 100 * scale + 1e-6) / scale:g}–{math.ceil(high * 100 * scale - 1e-6) / scale:g}%"
    )


def _parts(success: Any) -> Estimate:
    return Estimate(**success) if isinstance(success, dict) else Estimate(*success)


def points(change: float) -> str:
    """A change of a chance, in percentage points."""
    return f"{change * 100:+.1f}".replace("-", "−") if abs(change) >= 0.0005 else "0.0"


def k_factor(k: float) -> str:
    """Rounded down, so that the figure never claims a band that the path has not reached."""
    return f"{math.floor(k * 100 + 1e-9) / 100:.2f}"


def number(value: float | None) -> str:
    """Whole from 100 on, and with three digits below. A count of paths can be too large for a float."""
    if value is None or not abs(value) < math.inf:
        return UNKNOWN
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-9:
        text = f"{Decimal(size):.2e}"
    else:
        text = f"{round(size):,}" if size >= 100 else f"{Decimal(f'{size:.3g}'):f}"
    return f"−{text}" if value < 0 else text


def counted(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    for unit, size in TIME_UNITS:
        if milliseconds >= 0.9995 * size:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{number(round(milliseconds, 2))} ms"


def _seconds(moment: float | str) -> float:
    return seconds_of(moment) if isinstance(moment, str) else moment


def clock(moment: float | str, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(_seconds(moment), UTC).strftime(pattern)


def clock_pattern(span: float) -> str:
    """For the axis of a chart that covers so many seconds."""
    if span >= 86_400:
        return "%d %b %H:%M" if span < 30 * 86_400 else "%d %b %Y"
    return "%H:%M:%S" if span < 900 else "%H:%M"


def ago(moment: float | str) -> str:
    past = time.time() - _seconds(moment)
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)):
        if abs(past) >= max(0.99 * size, 5):
            span = f"{round(abs(past) / size):,} {unit}"
            return f"{span} ago" if past > 0 else f"in {span}"
    return "just now"


def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def spelt(path: Sequence[str]) -> str:
    return " › ".join(path) or "no tools"


def label(key: str) -> str:
    return str(key).replace("_", " ").capitalize()


def reliability(success: Any) -> str:
    """An estimate's colour: good, fair or poor, or unsure while its interval is wide."""
    mean, low, high = _parts(success)
    if high - low > 0.5:
        return "unsure"
    return "good" if mean >= 0.85 else "fair" if mean >= 0.6 else "poor"


_ALL: list[Callable[..., str]] = [percent, bounds, points, k_factor, number, counted, duration, clock, ago]
FILTERS = {function.__name__: function for function in (*_ALL, as_json, spelt, label, reliability)}
