"""A task's K and success over its latest runs. Runs are evenly spaced, so a quiet night leaves no gap."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from trodden.dashboard.charts.lines import Chart, Curve, Tick, across, line_chart, stacked_chart
from trodden.dashboard.formats import clock, clock_pattern
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path

POINTS = 101


class Timeline:
    """For a task that has had a whole run."""

    def __init__(self, state: TaskState) -> None:
        self._traffic = traffic = state.traffic
        kept = len(traffic.paths)
        self._forgotten = max(state.evidence.total.runs - kept, 0)
        # Once runs are forgotten, K is known only from the first full window on.
        first = min(traffic.window, kept) if self._forgotten else 1
        self._ends = np.unique(np.linspace(first, kept, POINTS).round().astype(int))
        self._xs: list[float] = self._ends.tolist()
        self.success_window = min(max(kept // 20, 20), 200)

    def k_chart(self, named: Mapping[Path, tuple[str, str]]) -> Chart:
        """`named` gives the label and tone of each path that has a band of its own."""
        numbers = {path: number for number, path in enumerate(named)}
        taken = np.array([numbers.get(path, -1) for path in self._traffic.paths])
        bands = [*enumerate(named.values()), *([(-1, ("Others", "rest"))] if (taken < 0).any() else [])]
        series = [
            Curve(label, np.divide(*self._within(taken == number, self._traffic.window)).tolist(), tone)
            for number, (label, tone) in bands
        ]
        return stacked_chart(self._xs, series, self._label)

    def success_chart(self) -> Chart:
        successes, runs = self._within(np.array(self._traffic.successes), self.success_window)
        _, lows, highs = zip(*map(wilson, successes.tolist(), runs.tolist()), strict=True)
        series = Curve("Success", (successes / runs).tolist(), "accent", lows, highs)
        return line_chart(self._xs, [series], x_label=self._label)

    def covers(self, moment: float) -> bool:
        return not self._forgotten or moment >= self._traffic.times[self._ends[0] - 1]

    def marks(self, moments: Sequence[float]) -> list[Tick]:
        """Numbered from 1, for moments in order. Those too close to tell apart share a mark."""
        marks: list[Tick] = []
        for number, moment in enumerate(moments, 1):
            at = across(self._xs, bisect_right(self._traffic.times, moment))
            if marks and at - marks[-1].at < 5:
                marks[-1] = Tick(marks[-1].at, f"{marks[-1].label.partition('–')[0]}–{number}")
            else:
                marks.append(Tick(at, str(number)))
        return marks

    def _within(self, flags: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
        """At each point: the flags set in the window that ends there, and the window's length."""
        sums, starts = np.concatenate([[0], flags.cumsum()]), np.maximum(self._ends - window, 0)
        return sums[self._ends] - sums[starts], self._ends - starts

    def _label(self, end: float) -> str:
        times = self._traffic.times
        moment = clock(times[int(end) - 1], clock_pattern(times[-1] - times[0]))
        return f"{moment}\nrun {self._forgotten + int(end):,}"
