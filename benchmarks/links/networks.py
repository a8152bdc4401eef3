"""Chains and a ring of linked tasks: Bernoulli streams of 1,000 steps, each task with one tool.

News passes one link a step. The service is quicker, since it reads a far task's model directly, so each task
here is given copies of the others that lag by their distance.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.links.tasks import Task
from trodden_learners.core.run import Floats, Run
from trodden_learners.core.space import listed
from trodden_learners.transfer.trust import spectral_radius, weights_of

Links = Sequence[Sequence[int]]

STEPS, RATE, TOOL = 1000, 0.7, ("tool",)
BOTH_WAYS, TOWARD_HEAD, RING = [[1], [0, 2], [1, 3], [2, 4], [3]], [[], [0], [1], [2], [3]], [[1], [2], [0]]
# A copy has the last task's rate with noise of this deviation, or its outcomes with this share flipped.
RATE_NOISE, FLIPPED = 0.03, 0.1
PULL = 0.2
DROP_AT, DROPPED_RATE = 250, 0.3


def _tasks(links: Links) -> list[Task]:
    tasks: dict[str, Task] = {}
    return [Task(tasks, str(at), listed([TOOL]), list(map(str, named))) for at, named in enumerate(links)]


def _report(task: Task, outcome: float, step: int) -> None:
    """A stream has 1, 0, or NaN for no run."""
    if not math.isnan(outcome):
        run = Run.of(TOOL, bool(outcome), None if outcome else 0)
        run.at = float(step)
        task.report(run)


def _belief(task: Task) -> float:
    return float(task.listen().answer().values[0])


def _beliefs(tasks: Sequence[Task], streams: Floats) -> Iterator[list[float]]:
    """Each task's belief before each step."""
    for step, outcomes in enumerate(streams.tolist()):
        yield list(map(_belief, tasks))
        for task, outcome in zip(tasks, outcomes, strict=True):
            _report(task, outcome, step)


def alone(streams: Floats) -> Floats:
    return np.array(list(_beliefs(_tasks([[]] * streams.shape[1]), streams)))


def pulled(own: Floats, links: Links) -> Floats:
    """The rival: each task's own belief, drawn by a fixed share toward its neighbours' of the step before."""
    beliefs = own.copy()
    for step in range(1, len(own)):
        for at, named in enumerate(links):
            beliefs[step, at] += PULL * sum(beliefs[step - 1, other] - own[step, at] for other in named)
    return beliefs


def learned(streams: Floats, links: Links) -> Floats:
    """The product, in a chain."""
    beliefs = np.zeros(streams.shape)
    for at in range(len(links)):
        tasks = _tasks(links)
        for step in range(len(streams)):
            beliefs[step, at] = _belief(tasks[at])
            for other, task in enumerate(tasks):
                if (then := step - abs(other - at)) >= 0:
                    _report(task, streams[then, other], then)
    return beliefs


def noisy_rates(head: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The true rates and the streams. Each task draws its own outcomes."""
    rates = head[:, None] + np.cumsum([0, *rng.normal(0, RATE_NOISE, 4)])
    return rates, (rng.random(rates.shape) < rates).astype(float)


def noisy_outcomes(head: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The true rates and the streams. Only the head draws outcomes, and each flip takes a rate toward 0.5."""
    flips = rng.random((len(head), 5)) < FLIPPED
    flips[:, 0] = rng.random(len(head)) < head
    return 0.5 + (head[:, None] - 0.5) * (1 - 2 * FLIPPED) ** np.arange(5), (flips.cumsum(1) % 2).astype(
        float
    )


COPIES = {"rates": noisy_rates, "outcomes": noisy_outcomes}


def chain(copies: str, seed: int) -> Floats:
    """Each task's mean squared error against its true rate: with learned weights, a fixed pull, and alone."""
    rates, streams = COPIES[copies](np.full(STEPS, RATE), np.random.default_rng(seed))
    own = alone(streams)
    errors: Floats = np.array([learned(streams, BOTH_WAYS), pulled(own, BOTH_WAYS), own]) - rates
    return np.square(errors).mean(1)


def ring(seed: int) -> Floats:
    """The first, last and highest radius; the last squared error; and how much the late moves reverse."""
    tasks = _tasks(RING)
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
    """The steps until each belief is under 0.5, or infinity: with learned weights, a pull, and alone."""
    head = np.where(np.arange(2 * DROP_AT) < DROP_AT, RATE, DROPPED_RATE)
    _, streams = noisy_rates(head, np.random.default_rng(seed))
    if head_only:
        streams[DROP_AT:, 1:] = math.nan
    own = alone(streams)
    under = np.array([learned(streams, TOWARD_HEAD), pulled(own, TOWARD_HEAD), own])[:, DROP_AT:] < 0.5
    return np.where(under.any(1), under.argmax(1), math.inf)
