"""Line and stacked charts. Shapes are in a 100 × 100 box that stretches; text is placed by percentage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trodden.dashboard.formats import number, percent

Point = tuple[float, float]


class Curve(NamedTuple):
    label: str
    values: Sequence[float]
    # A class that sets the colour: "s0" to "s6", or "rest". By default, the next in turn.
    tone: str | None = None
    # An interval round the line.
    lows: Sequence[float] = ()
    highs: Sequence[float] = ()


class Shape(NamedTuple):
    label: str
    tone: str
    line: str
    area: str
    # Where a stacked band has room for its label.
    label_at: Point | None = None


class Tick(NamedTuple):
    at: float
    label: str
    second_line: str = ""


@dataclass
class Chart:
    shapes: list[Shape]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    stacked: bool = False
    # Upright lines, and the text shown when the pointer is over each slice of the width.
    marks: list[Tick] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)


def line_chart(
    xs: Sequence[float],
    series: Sequence[Curve],
    y_range: tuple[float, float] = (0, 1),
    y_label: Callable[[float], str] = percent,
    x_label: Callable[[float], str] = number,
) -> Chart:
    """`xs` is not empty, and rises in about even steps. Values outside `y_range` are drawn at its edge."""
    bottom, top = y_range

    def placed(values: Sequence[float]) -> list[Point]:
        return _placed(xs, [(value - bottom) / (top - bottom or 1) for value in values])

    shapes = [
        Shape(
            one.label,
            one.tone or f"s{at % 7}",
            through(placed(one.values)),
            _between(placed(one.lows), placed(one.highs)) if len(one.lows) else "",
        )
        for at, one in enumerate(series)
    ]
    y_ticks = [Tick(100 - 25 * i, y_label(bottom + (top - bottom) * i / 4)) for i in range(5)]
    readings = _readings(xs, series, x_label, y_label)
    return Chart(shapes, _x_ticks(xs, x_label), y_ticks, readings=readings)


def stacked_chart(
    xs: Sequence[float], series: Sequence[Curve], x_label: Callable[[float], str] = number
) -> Chart:
    """For shares that add up to 1 at most."""
    chart = line_chart(xs, series, y_label=lambda share: f"{share:.2f}", x_label=x_label)
    below = [0.0] * len(xs)
    for at, one in enumerate(series):
        above = [low + value for low, value in zip(below, one.values, strict=True)]
        lower, upper = _placed(xs, below), _placed(xs, above)
        inner = range(len(xs) // 10, len(xs) - len(xs) // 10)
        widest = max(inner, key=lambda i: min(one.values[max(i - 3, 0) : i + 4]))
        middle = (min(max(lower[widest][0], 6), 94), (lower[widest][1] + upper[widest][1]) / 2)
        chart.shapes[at] = chart.shapes[at]._replace(
            line=through(upper),
            area=_between(lower, upper),
            label_at=middle if one.values[widest] >= 0.08 else None,
        )
        below = above
    chart.stacked = True
    return chart


def sparkline(shares: Sequence[float]) -> Shape:
    points = _placed(range(len(shares)), shares)
    return Shape("", "s0", through(points), _between([(0, 100), (100, 100)], points))


def across(xs: Sequence[float], x: float) -> float:
    """How far across the chart `x` is, in percent."""
    return round(min(max((x - xs[0]) / (xs[-1] - xs[0]), 0), 1) * 100, 2) if xs[-1] > xs[0] else 50


def _placed(xs: Sequence[float], shares: Sequence[float]) -> list[Point]:
    ys = [round(100 - 100 * min(max(share, 0), 1), 2) for share in shares]
    # One value is a level line, which unlike a point can be seen.
    return (
        [(0, ys[0]), (100, ys[0])]
        if len(ys) == 1
        else [(across(xs, x), y) for x, y in zip(xs, ys, strict=True)]
    )


def through(points: Sequence[Point]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points)


def _between(lower: Sequence[Point], upper: Sequence[Point]) -> str:
    return through([*upper, *reversed(lower)]) + "Z"


def _x_ticks(xs: Sequence[float], x_label: Callable[[float], str]) -> list[Tick]:
    chosen = dict.fromkeys(xs[round(i * (len(xs) - 1) / 4)] for i in range(5))
    return [Tick(across(xs, x), *x_label(x).split("\n")[:2]) for x in chosen]


def _readings(
    xs: Sequence[float],
    series: Sequence[Curve],
    x_label: Callable[[float], str],
    y_label: Callable[[float], str],
) -> list[str]:
    return [
        "\n".join([x_label(x).replace("\n", " · "), *(f"{s.label}: {y_label(s.values[at])}" for s in series)])
        for at, x in enumerate(xs)
    ]
