"""A new task's regret over its first runs, with a neighbour of each kind and with none."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.links.tasks import Task
from benchmarks.regret.worlds import Documents, Job, Pipeline, Reviewers, Simulated, Vendors
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import listed

FIRST_RUNS, NEIGHBOUR_RUNS = 300, 2000
# A similar neighbour's log-odds differ by this deviation for each path, and as much again for all at once.
SIMILARITY = 0.25
KINDS = ("like", "similar", "inverted", "unrelated")


class Unnamed(Pipeline):
    """The pipeline, when failures name no step."""

    def failed_at(self, path: Path) -> int | None:
        return None


WORLDS: dict[str, tuple[type[Simulated], type[Simulated]]] = {
    "vendors": (Vendors, Vendors),
    "pipeline": (Pipeline, Pipeline),
    "pipeline, neighbour names no step": (Pipeline, Unnamed),
    "reviewers": (Reviewers, Reviewers),
    "documents": (Documents, Documents),
}


class Result(NamedTuple):
    regret: float
    trust: float


def _mirrored(values: Floats) -> Floats:
    """The same values, with the best in the place of the worst."""
    mirrored: Floats = np.sort(values)[::-1][values.argsort().argsort()]
    return mirrored


def neighbour_world(make: type[Simulated], kind: str, seed: int) -> Simulated:
    world = make(seed + 10**6 * (kind == "unrelated"))
    world.rng = np.random.default_rng([seed, 1])
    rates: Callable[[Job], Floats] = world.rates
    if kind == "similar":
        odds = np.exp(world.rng.normal(0, SIMILARITY, len(world.paths)) + world.rng.normal(0, SIMILARITY))
        vars(world)["rates"] = lambda job: 1 / (1 + (1 / rates(job) - 1) / odds)
    elif kind == "inverted" and isinstance(world, Pipeline):
        # Tool by tool, so that the steps that failures name agree with the paths' rates.
        for stage in ("fetch", "extract", "write"):
            tools = [step for step in world.works if step.startswith(stage)]
            world.works |= zip(tools, _mirrored(np.array([world.works[t] for t in tools])), strict=True)
        world.fixed = np.array([np.prod([world.works[step] for step in path]) for path in world.paths])
    elif kind == "inverted":
        vars(world)["rates"] = lambda job: _mirrored(rates(job))
    return world


def work(task: Task, world: Simulated, runs: int) -> float:
    """The regret of so many runs."""
    positions, regret = {path: at for at, path in enumerate(world.paths)}, 0.0
    for _ in range(runs):
        job = world.job(task.runs)
        run, lost = world.play(job, positions[task.listen().choose(context=job.context)])
        run.context, run.at = job.context, float(sum(each.runs for each in task.tasks.values()))
        task.report(run)
        regret += lost
    return regret


def neighbour(name: str, kind: str, seed: int) -> Task:
    """It chose its own paths, so it knows the poor ones only roughly."""
    world = neighbour_world(WORLDS[name][1], kind, seed)
    task = Task({}, "old", listed(world.paths), seed=seed + 1)
    work(task, world, NEIGHBOUR_RUNS)
    return task


def cold_start(name: str, old: Task | None, seed: int) -> Result:
    world = WORLDS[name][0](seed)
    task = Task({"old": old} if old else {}, "new", listed(world.paths), ["old"] if old else [], seed)
    return Result(work(task, world, FIRST_RUNS), task.trusts().get("old", 0.0))
