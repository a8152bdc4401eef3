"""How fast and how well each learner answers in a space of a million paths."""

import math
import random
import statistics
import time
from collections.abc import Callable, Iterable

from benchmarks.regret.report import markdown
from trodden_learners.core.run import Path, Run
from trodden_learners.core.space import PathSpace
from trodden_learners.simulation import Simulation

STAGES = [[f"stage{stage}-tool{tool}" for tool in range(10)] for stage in range(6)]
ANSWERS = 30


def milliseconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return 1000 * (time.process_time() - began)


def speed_row(name: str, history: int) -> list[str]:
    """After `history` runs of random paths, each answer follows a new outcome, so none is a cached one."""
    rng, simulation = random.Random(0), Simulation(name, PathSpace.of_stages(STAGES))
    works = {step: rng.uniform(0.75, 0.99) for stage in STAGES for step in stage}

    def outcome(path: Path) -> Run:
        failed_at = next((at for at, step in enumerate(path) if rng.random() >= works[step]), None)
        run = Run.of(path, failed_at is None, failed_at)
        run.context = {"kind": rng.choice("abc"), "bytes": rng.lognormvariate(11, 2)}
        run.user = f"user{rng.randrange(50)}"
        return run

    def fit() -> None:
        if job := simulation.learner.fit():
            job()()

    for _ in range(history):
        simulation.report(outcome(tuple(map(rng.choice, STAGES))))
    # The first fit loads its library, so the second is timed.
    fit()
    simulation.report(outcome(tuple(map(rng.choice, STAGES))))
    fitting, times, rates = milliseconds(fit), [], []
    for _ in range(ANSWERS):
        run = outcome(tuple(map(rng.choice, STAGES)))
        simulation.report(run)
        question, began = simulation.question(run.context, run.user), time.process_time()
        answer = simulation.learner.answer(question)
        times.append(1000 * (time.process_time() - began))
        rates.append(answer.chances @ [math.prod(works[step] for step in path) for path in answer.menu.paths])
    best = math.prod(max(works[step] for step in stage) for stage in STAGES)
    # The first answer warms the caches.
    figures = statistics.median(times[1:]), max(times[1:]), fitting
    return [f"`{name}`", *(f"{figure:.0f}" for figure in figures), f"{sum(rates) / ANSWERS / best:.0%}"]


def speed_table(names: Iterable[str], history: int) -> str:
    header = ["learner", "median answer, ms", "slowest, ms", "fit, ms", "success ÷ best path's"]
    return markdown(header, [speed_row(name, history) for name in names])
