"""What giving up at each threshold would have saved and lost, on a task's latest runs.

The serving model has learned from those runs, and would flatter itself. So a model of its own goes through
them in order, and judges each before it learns from it.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachetools import TTLCache

from trodden.runtime.executor import Executor, Turn, one_slice
from trodden.runtime.held_task import HeldTask
from trodden_learners.advice.history import steps_of
from trodden_learners.advice.model import RunModel
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Params
from trodden_learners.core.run import Run

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
# Of the runs replayed, the first third only teach.
REPLAYED, JUDGED = 1500, 1000
# A replay is carried on as runs come. Now and then it starts again, and so takes in corrections.
KEPT_TASKS, KEPT_SECONDS = 4, 900
# A caller waits so long, and the next goes on from there.
PATIENCE_SECONDS = 2.0


class Judged(NamedTuple):
    success: bool
    # Before each step, the high end of the run's chance. That is what must be under a threshold.
    highs: list[float]


class Trade(NamedTuple):
    threshold: float
    runs_stopped: int
    calls_saved: int
    successes_lost: int


class Backtest(NamedTuple):
    trades: list[Trade]
    runs: int
    calls: int
    successes: int
    # Runs that are still to be replayed.
    waiting: int


class _Replay:
    def __init__(self) -> None:
        self.model, self.turn, self.lock = RunModel(Evidence(), Params()), Turn(), asyncio.Lock()
        self.waiting: deque[Run] = deque(maxlen=REPLAYED)
        self.judged: deque[Judged] = deque(maxlen=JUDGED)
        self.read_to = self.replayed = 0

    def advance(self) -> None:
        for run in one_slice(self.waiting.popleft() for _ in range(len(self.waiting))):
            # Nobody knows how a run that gave up would have ended.
            if not run.gave_up and self.replayed >= self._teaching(len(self.waiting)):
                chances = self.model.chances(steps_of(run), run.context, run.user)
                self.judged.append(Judged(run.success, [chance.high for chance in chances[:-1]]))
            self.model.take(run)
            self.replayed += 1

    def _teaching(self, waiting: int) -> int:
        return min(self.replayed + waiting + 1, REPLAYED) // 3

    def backtest(self, thresholds: Iterable[float]) -> Backtest:
        judged = self.judged
        calls, successes = sum(len(run.highs) for run in judged), sum(run.success for run in judged)
        trades = [_trade(judged, threshold) for threshold in sorted(set(thresholds))]
        return Backtest(trades, len(judged), calls, successes, len(self.waiting))


def _trade(judged: Sequence[Judged], threshold: float) -> Trade:
    stopped = saved = lost = 0
    for success, highs in judged:
        if min(highs, default=1.0) < threshold:
            made = next(at for at, high in enumerate(highs) if high < threshold)
            stopped, saved, lost = stopped + 1, saved + len(highs) - made, lost + success
    return Trade(threshold, stopped, saved, lost)


class Backtests:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._replays: TTLCache[tuple[int, int], _Replay] = TTLCache(KEPT_TASKS, KEPT_SECONDS)

    async def backtest(self, task: HeldTask) -> Backtest:
        """At the usual thresholds, and the task's own."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        key = task.id, task.edition.rewritten
        replay = self._replays.get(key) or self._replays.setdefault(key, _Replay())
        async with replay.lock:
            new = await task.run("latest runs", lambda: task.state.recent.newest(REPLAYED, replay.read_to))
            replay.waiting.extend(run for _, run in new)
            replay.read_to = new[-1][0] if new else replay.read_to
            while replay.waiting and time.monotonic() < deadline:
                await self._executor.run(replay.turn, "replay", replay.advance)
            thresholds = [*THRESHOLDS, task.state.settings.give_up_below]
            return await self._executor.run(replay.turn, "backtest", lambda: replay.backtest(thresholds))
