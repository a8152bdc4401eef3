"""A tool breaks in a busy task and is mended later. What does a quiet task gain or lose by a link to it?"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from benchmarks.links.tasks import Task
from trodden_learners.core.run import Path, Run
from trodden_learners.core.space import listed

# In runs of the quiet task.
BEFORE, BROKEN, AFTER = 100, 60, 100
TOOL = "fetch0"


class Setting(NamedTuple):
    stages: tuple[str, ...] = ("fetch",)
    # The quiet task's stages, if they differ.
    own_stages: tuple[str, ...] = ()
    names_steps: bool = True
    # The share of its successes that the broken tool keeps.
    keeps: float = 0.0
    # The busy task's runs for each of the quiet one's.
    pace: int = 10


SETTINGS = {
    "four tools": Setting(),
    "the tool fails half the time": Setting(keeps=0.5),
    "only three times as busy": Setting(pace=3),
    "two stages": Setting(("fetch", "parse")),
    "two stages, no step named": Setting(("fetch", "parse"), names_steps=False),
    "only the first stage is shared": Setting(("fetch", "parse"), ("fetch", "store")),
}
# For the quiet task: whether the tool breaks there too, and whether it ranks the other tools in reverse.
CASES = {"shared": (True, False), "not shared": (False, False), "misleading": (False, True)}


class Result(NamedTuple):
    # The failed runs with the tool, while it is broken in the busy task.
    failures: float
    # From the break to the end.
    regret: float
    # The share of the last 20 runs that use the tool.
    back: float


class Worker:
    """A task with the true rates of its tools. Twins with the same seed have the same luck."""

    def __init__(
        self, task: Task, works: dict[str, float], setting: Setting, breaks: bool, seed: int
    ) -> None:
        self.task, self.works, self.setting, self.breaks = task, works, setting, breaks
        self.rng = np.random.default_rng(seed)
        # For each run: whether it used the tool, whether it failed, and its regret.
        self.log: list[tuple[bool, bool, float]] = []

    def work(self, now: float) -> None:
        works = dict(self.works)
        if self.breaks and BEFORE <= now < BEFORE + BROKEN:
            works[TOOL] *= self.setting.keeps
        path = self.task.listen().choose()
        fails = self.rng.random(len(path)) >= [works[step] for step in path]
        named = int(fails.argmax()) if fails.any() and self.setting.names_steps else None
        run = Run.of(path, not fails.any(), named)
        run.at = now
        self.task.report(run)
        assert self.task.space.menu is not None
        rates = {each: math.prod(works[step] for step in each) for each in self.task.space.menu.paths}
        self.log.append((TOOL in path, not run.success, max(rates.values()) - rates[path]))

    def result(self) -> Result:
        used, failed, regret = np.array(self.log[BEFORE:]).T
        return Result((used * failed)[:BROKEN].sum(), regret.sum(), used[-20:].mean())


def _paths(stages: tuple[str, ...]) -> list[Path]:
    return list(itertools.product(*([f"{stage}{tool}" for tool in range(4)] for stage in stages)))


def _rates(stages: tuple[str, ...], rng: np.random.Generator) -> dict[str, float]:
    """In each stage, tool 0 is the best by 0.1 to 0.35, and tool 3 is the worst."""
    rates = {}
    for stage in dict.fromkeys(stages):
        falling = rng.uniform(0.9, 0.99) - np.array([0, *np.sort(rng.uniform(0.1, 0.35, 3))])
        rates |= {f"{stage}{tool}": rate for tool, rate in enumerate(falling.tolist())}
    return rates


def _reversed(works: dict[str, float]) -> dict[str, float]:
    """Every tool but the one that breaks trades places with another of its stage."""
    places = {"fetch": "0321"}
    return {step: works[step[:-1] + places.get(step[:-1], "3210")[int(step[-1])]] for step in works}


def outage(setting: Setting, seed: int) -> dict[str, tuple[Result, Result]]:
    """For each case, the quiet task alone and linked."""
    tasks: dict[str, Task] = {}
    own_stages = setting.own_stages or setting.stages
    works = _rates(setting.stages + own_stages, np.random.default_rng([seed, 0]))
    busy = Worker(
        Task(tasks, "busy", listed(_paths(setting.stages)), seed=seed), works, setting, True, 2 * seed
    )
    quiet = {
        case: [
            Worker(
                Task(tasks, f"{case} {links}", listed(_paths(own_stages)), links, seed + 1),
                _reversed(works) if unlike else works,
                setting,
                breaks,
                2 * seed + 1,
            )
            for links in ([], ["busy"])
        ]
        for case, (breaks, unlike) in CASES.items()
    }
    for turn in range(BEFORE + BROKEN + AFTER):
        # The quiet run falls anywhere among the busy ones, so it may be the first to meet the break.
        moment = turn + busy.rng.random()
        runs = [(turn + run / setting.pace, busy) for run in range(setting.pace)]
        runs += [(moment, worker) for twins in quiet.values() for worker in twins]
        for now, worker in sorted(runs, key=lambda run: run[0]):
            worker.work(now)
    return {case: (alone.result(), linked.result()) for case, (alone, linked) in quiet.items()}
