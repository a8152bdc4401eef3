"""One simulated log, evaluated, beside the values that were true of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from trodden_learners.core.learner import draw
from trodden_learners.core.run import Floats, Run
from trodden_learners.core.space import listed
from trodden_learners.evaluation import policies
from trodden_learners.evaluation.estimators import Assessment, judge
from trodden_learners.evaluation.logbook import Logbook, Logged
from trodden_learners.evaluation.outcome_model import OutcomeModel
from trodden_learners.evaluation.replay import Replay, ReplayedLearner, Setup
from trodden_learners.policy.decide import Distribution
from trodden_learners.simulation import Simulation

PATHS = [(first, second) for first in ("fetch", "browser") for second in ("parse", "ocr", "llm")]
SPACE = listed(PATHS)

# From a run's place in the log (0 to 1): its context, its user, and each path's chance of success.
World = Callable[[float], tuple[dict[str, str | float], str | None, Floats]]


def steady(rng: np.random.Generator) -> World:
    chances = rng.uniform(0.3, 0.95, len(PATHS))
    return lambda _: ({}, None, chances)


def contextual(rng: np.random.Generator) -> World:
    by_kind, by_size = rng.normal(0.5, 1.2, (3, len(PATHS))), rng.normal(0, 0.7, len(PATHS))

    def world(_: float) -> tuple[dict[str, str | float], None, Floats]:
        kind, size = rng.integers(3), rng.normal()
        chances = 1 / (1 + np.exp(-by_kind[kind] - by_size * size))
        return {"kind": f"kind {kind}", "size": float(np.exp(size))}, None, chances

    return world


def personal(rng: np.random.Generator) -> World:
    """Sixty users of three tastes, which the log does not name."""
    tastes = rng.uniform(0.2, 0.95, (3, len(PATHS)))
    return lambda _: ({}, f"user {(user := rng.integers(60))}", tastes[user % 3])


def drifting(rng: np.random.Generator) -> World:
    """At some point the best path breaks, and the others shift a little."""
    before = rng.uniform(0.4, 0.95, len(PATHS))
    after = (before + rng.normal(0, 0.1, len(PATHS))).clip(0.02, 0.98)
    after[before.argmax()] = 0.1
    when = rng.uniform(0.25, 0.75)
    return lambda place: ({}, None, before if place < when else after)


WORLDS = {world.__name__: world for world in (steady, contextual, personal, drifting)}
# "random" stands for another system, whose log is imported.
LOGGERS = ("random", "epsilon_greedy", "auto")


def simulate(world: World, logger: str, runs: int, rng: np.random.Generator) -> tuple[list[Logged], Floats]:
    """The log, and each path's true chance in each of its runs."""
    simulation = None if logger == "random" else Simulation(logger, SPACE)
    odds = rng.dirichlet(np.full(len(PATHS), 3.0))
    log, truths = [], []
    for number in range(runs):
        context, user, truth = world(number / runs)
        if simulation is not None:
            odds = simulation.decide(context, user).chances
        taken = draw(odds.cumsum(), rng.random())
        run = Run.of(PATHS[taken], bool(rng.random() < truth[taken]))
        run.context, run.user = context, user
        if simulation is not None:
            simulation.report(run)
        log.append(Logged(run, float(odds[taken]), own=simulation is not None))
        truths.append(truth)
    return log, np.array(truths)


class Case(NamedTuple):
    policy: str
    verdict: Assessment
    truth: float


class WatchedLearner(ReplayedLearner):
    """Keeps its odds in each run, from which its true value follows."""

    def __init__(self, replay: Replay, learner: str) -> None:
        super().__init__(replay, learner, {})
        self.seen: list[Floats] = []

    def ask(self, row: int, run: Run) -> Distribution:
        decision = super().ask(row, run)
        self.seen.append(decision.chances)
        return decision


def trial(world: str, logger: str, runs: int, seed: int, learners: tuple[str, ...] = ()) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    log, truths = simulate(WORLDS[world](rng), logger, runs, rng)
    book = Logbook(log)
    model = OutcomeModel(book)
    for path, truth in zip(PATHS, truths.mean(axis=0), strict=True):
        yield Case("path", judge(book, model, policies.fixed_path(book, model.paths, path)), truth)
    replay = Replay(book, model.paths, Setup(SPACE))
    watched = [WatchedLearner(replay, learner) for learner in learners]
    for learner, play in zip(watched, replay.play(watched, lambda _: None), strict=True):
        truth = float((np.array(learner.seen) * truths[play.rows]).sum(axis=1).mean())
        yield Case("learner", judge(book, model, play), truth)


def covered(cases: list[Case], estimator: str = "best") -> list[bool]:
    """For each case that got a verdict, whether the estimator's interval holds the truth."""
    judged = [(getattr(case.verdict, estimator)["value"], case.truth) for case in cases if case.verdict.best]
    return [estimate.low <= float(truth) <= estimate.high for estimate, truth in judged]
