"""Running totals of what was gained over baselines: successes, money and time."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from trodden.dashboard.charts.lines import Chart, Curve, line_chart
from trodden.dashboard.formats import TIME_UNITS, clock, clock_pattern, counted, duration, number
from trodden.domain.fields import Json
from trodden_learners.models.gain import Totals

POINTS = 41


def _whole(count: float) -> str:
    return number(round(count))


def _time(milliseconds: float) -> str:
    return ("−" if milliseconds < 0 else "") + duration(abs(milliseconds))


class Measure(NamedTuple):
    label: str
    # Its name in the API and in `Totals`; and the factor from each to what is shown, where more is better.
    name: str
    sign: int
    field: str
    factor: int
    text: Callable[[float], str]


MEASURES = [
    Measure("Successes gained", "success", 1, "successes", 1, _whole),
    Measure("Cost saved", "cost", -1, "cost", -1, number),
    Measure("Time saved", "latency_ms", -1, "seconds", -1000, _time),
]


class Panel(NamedTuple):
    label: str
    total: str
    note: str
    chart: Chart | None


def task_panels(gain: Json, history: Sequence[Totals]) -> list[Panel]:
    """`gain` is as the API gives it."""
    panels = []
    for measure in MEASURES if history else ():
        if total := gain["total"][measure.name]:
            low, mean, high = sorted(measure.sign * value for value in total.values())
            points = _points(history, measure, "jobs")
            chart = _chart(points, measure, lambda jobs: f"job {jobs:,.0f}") if points else None
            note = f"{measure.text(low)} to {measure.text(high)}"
            panels.append(Panel(measure.label, measure.text(mean), note, chart))
    return panels


def overall_panels(histories: Sequence[Sequence[Totals]]) -> list[Panel]:
    """Several tasks' totals, added up over time."""
    panels = []
    for measure in MEASURES:
        if curves := [np.array(points) for each in histories if (points := _points(each, measure, "at"))]:
            first, last = min(curve[0, 0] for curve in curves), max(curve[-1, 0] for curve in curves)
            times = np.unique(np.linspace(first, last, POINTS))
            sums = np.sum(
                [np.interp(times, curve[:, 0], curve[:, 1], left=0.0) for curve in curves], axis=0
            ).tolist()
            chart = _chart(
                list(zip(times.tolist(), sums, strict=True)),
                measure,
                partial(clock, pattern=clock_pattern(last - first)),
            )
            panels.append(
                Panel(measure.label, measure.text(sums[-1]), f"in {counted(len(curves), 'task')}", chart)
            )
    return panels


def _points(history: Sequence[Totals], measure: Measure, axis: str) -> list[tuple[float, float]]:
    told = ((getattr(point, axis), getattr(point, measure.field)) for point in history)
    return list({x: measure.factor * value for x, value in told if value is not None}.items())


def _chart(points: Sequence[tuple[float, float]], measure: Measure, x_label: Callable[[float], str]) -> Chart:
    xs, values = [x for x, _ in points], [value for _, value in points]
    low, high, label = min(0, *values), max(0, *values), measure.label
    if measure.field == "seconds":
        unit, size = next((each for each in TIME_UNITS if high - low >= 2 * each[1]), ("ms", 1))
        values, low, high, label = (
            [value / size for value in values],
            low / size,
            high / size,
            f"{label}, {unit}",
        )
    chart = line_chart(xs, [Curve(label, values, "accent")], _round_range(low, high), _short, x_label)
    # Three narrow charts stand side by side.
    chart.x_ticks = chart.x_ticks[:: max(len(chart.x_ticks) - 1, 1)]
    if measure.field == "seconds":
        chart.y_ticks = [tick._replace(label=f"{tick.label} {unit}") for tick in chart.y_ticks]
    return chart


def _round_range(low: float, high: float) -> tuple[float, float]:
    """Four round steps that cover both, with a grid line at zero."""
    power = 10.0 ** math.floor(math.log10((high - low or 4) / 4))
    steps = (power * multiple for multiple in (1, 2, 5, 10, 20))
    step = next(step for step in steps if math.ceil(high / step) - math.floor(low / step) <= 4)
    return step * math.floor(low / step), step * (math.floor(low / step) + 4)


def _short(value: float) -> str:
    unit, size = next((each for each in (("M", 1e6), ("k", 1e3)) if abs(value) >= each[1]), ("", 1))
    return number(round(value / size, 12)) + unit
