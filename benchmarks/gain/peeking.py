"""Trials that are looked at all the time. An interval has held only if it held the truth at every look."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trodden_learners.core.intervals import Z95, Estimate
from trodden_learners.models.gain import COST, GROUPS, Assignment, Comparison, Result

# It looks after each of the first jobs, and then after every few.
FIRST_JOBS, LOOK_EVERY = 200, 10
# The sum of a Beta distribution's parameters: users' chances of success differ widely.
USER_LIKENESS = 2.0
DEAR = 30.0


class World(NamedTuple):
    # By the part of the trial that has passed: the baseline's chance, the learned arm's, and the share.
    at: Callable[[float], tuple[float, float, float]]
    users: int = 0
    # The user of rank r has r ** -skew of the traffic.
    skew: float = 0.0
    # Of attempts, so many cost DEAR times as much.
    dear_share: float = 0.0


def _alike(_: float) -> tuple[float, float, float]:
    return 0.7, 0.7, 0.1


WORLDS = {
    "Both arms at 70%": World(_alike),
    "99% against 97%": World(lambda _: (0.99, 0.97, 0.1)),
    "Learning from 50% to 90%, against 70%": World(lambda t: (0.7, 0.9 - 0.4 * math.exp(-8 * t), 0.1)),
    "Both fall to 50% as the share goes from 50% to 10%": World(
        lambda t: (0.9, 0.9, 0.5) if t < 0.5 else (0.5, 0.5, 0.1)
    ),
    "One job in 50 costs 30 times as much": World(_alike, dear_share=0.02),
    "50 users": World(_alike, 50),
    "500 users": World(_alike, 500),
    "2,000 users, with traffic by Zipf's law": World(_alike, 2000, 1.0),
}


class Watched(NamedTuple):
    success: bool
    cost: bool
    # The usual 95% interval of two proportions; and ours, were it not told of users.
    plain: bool
    as_independent: bool
    radius: float


def watch(world: World, jobs: int, seed: int) -> Watched:
    """The truth is the mean, over the learned jobs so far, of what each really gained."""
    rng, units = np.random.default_rng(seed), world.users or jobs
    traffic = np.arange(1.0, units + 1) ** -world.skew
    asking = rng.choice(units, jobs, p=traffic / traffic.sum()) if world.users else range(jobs)
    lots, groups, sizes = rng.random(units), rng.integers(GROUPS, size=units), rng.lognormal(0, 0.7, units)
    usual = world.at(0)[0]
    knacks = rng.beta(USER_LIKENESS * usual, USER_LIKENESS * (1 - usual), units) - usual
    ours, independent = Comparison(0, bool(world.users)), Comparison(0, False)
    held, counts, gained = np.ones(4, np.bool_), np.zeros((2, 2)), 0.0
    for number, unit in enumerate(asking):
        old, new, share = world.at(number / jobs)
        arm = Assignment(bool(lots[unit] < share), share, int(groups[unit]))
        success = bool(rng.random() < (old if arm.to_baseline else new) + bool(world.users) * knacks[unit])
        # Both arms cost the same.
        result = Result(True, success, sizes[unit] * (DEAR if rng.random() < world.dear_share else 1))
        for comparison in (ours, independent)[: 1 + bool(world.users)]:
            comparison.add(number, arm, result)
        counts[int(not arm.to_baseline)] += (1, success)
        gained += 0 if arm.to_baseline else new - old
        if number < FIRST_JOBS or number % LOOK_EVERY == 0:
            truth = gained / max(counts[1, 0], 1)
            looks = (ours.success(), truth), (ours.spending(COST), 0), (_plain(counts), truth)
            held &= [
                seen is None or seen.low <= real <= seen.high
                for seen, real in (*looks, (independent.success(), truth))
            ]
    last = ours.success()
    return Watched._make([*held.tolist(), (last.high - last.low) / 2])


def _plain(counts: np.ndarray) -> Estimate | None:
    """From 30 jobs in each arm, as the textbooks advise."""
    jobs, rates = counts[:, 0], (counts[:, 1] + 1) / (counts[:, 0] + 2)
    mean, radius = rates[1] - rates[0], Z95 * math.sqrt((rates * (1 - rates) / (jobs + 2)).sum())
    return Estimate(mean, mean - radius, mean + radius) if jobs.min() >= 30 else None
