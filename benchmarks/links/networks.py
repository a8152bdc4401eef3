"""Chains and a ring of linked tasks: Bernoulli streams of 1,000 steps, each task with one tool."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.links.tasks import Task
from trodden_learners.core.run import Floats, Run
from trodden_learners.core.space import listed
from trodden_learners.transfer.network import Listener, Member
from trodden_learners.transfer.trust import MOST_WEIGHT, spectral_radius, weights_of

STEPS, RATE, TOOL = 1000, 0.7, ("tool",)
# In a chain, each task's stream is the last one's with this share of outcomes flipped.
FLIPPED = 0.1
UNIFORM = 0.2
DROP_AT, DROPPED_RATE = 250, 0.3


class Uniform(Listener):
    """Gives every link the same weight, whatever happens."""

    def trust(self, other: Member) -> float:
        return UNIFORM / MOST_WEIGHT


def _tasks(links: Sequence[Sequence[int]]) -> list[Task]:
    tasks: dict[str, Task] = {}
    return [Task(tasks, str(at), listed([TOOL]), list(map(str, named))) for at, named in enumerate(links)]


def _beliefs(tasks: Sequence[Task], streams: Floats) -> Iterator[list[float]]:
    """Each task's belief before each step. A stream has 1, 0, or NaN for no run."""
    for step, outcomes in enumerate(streams.tolist()):
        yield [float(task.listen().answer().values[0]) for task in tasks]
        for task, outcome in zip(tasks, outcomes, strict=True):
            if not math.isnan(outcome):
                run = Run.of(TOOL, bool(outcome), None if outcome else 0)
                run.at = float(step)
                task.report(run)


def _copies(rates: Floats, rng: np.random.Generator) -> Floats:
    """The head's stream, and four more that each copy the last with noise."""
    flips = rng.random((len(rates), 5)) < FLIPPED
    flips[:, 0] = rng.random(len(rates)) < rates
    streams: Floats = (flips.cumsum(1) % 2).astype(float)
    return streams


def chain(seed: int) -> Floats:
    """Each task's mean log loss, with learned weights and with uniform ones. Each hears those beside it."""
    streams, losses = _copies(np.full(STEPS, RATE), np.random.default_rng(seed)), []
    for listener in (Listener, Uniform):
        tasks = _tasks([[other for other in (at - 1, at + 1) if 0 <= other < 5] for at in range(5)])
        for task in tasks:
            task.listener = listener()
        beliefs = np.array(list(_beliefs(tasks, streams)))
        losses.append(-np.log(np.where(streams, beliefs, 1 - beliefs)).mean(0))
    return np.array(losses)


def ring(seed: int) -> Floats:
    """The first, last and highest radius; the last squared error; and how much the late moves reverse."""
    tasks = _tasks([[1], [2], [0]])
    streams = (np.random.default_rng(seed).random((STEPS, 3)) < RATE).astype(float)
    radii, rows = [], []
    for row in _beliefs(tasks, streams):
        rows.append(row)
        radii.append(spectral_radius({task.name: weights_of(task.trusts()) for task in tasks}))
    beliefs = np.array(rows)
    moves = np.diff(beliefs[STEPS // 2 :].mean(1))
    reversal = np.corrcoef(moves[1:], moves[:-1])[0, 1]
    return np.array([radii[0], radii[-1], max(radii), ((beliefs[-1] - RATE) ** 2).mean(), reversal])


def delay(seed: int, head_only: bool) -> Floats:
    """The steps until each belief, from the head's on, is under 0.5; infinite if it never is."""
    rates = np.where(np.arange(STEPS) < DROP_AT, RATE, DROPPED_RATE)
    streams = _copies(rates, np.random.default_rng(seed))
    if head_only:
        streams[DROP_AT:, 1:] = math.nan
    tasks = _tasks([[at - 1] if at else [] for at in range(5)])
    under = np.array(list(_beliefs(tasks, streams)))[DROP_AT:] < 0.5
    return np.where(under.any(0), under.argmax(0), math.inf)
