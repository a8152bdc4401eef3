"""The formulas against plans that are really run, by an executor that shares no code with them."""

from typing import NamedTuple

import numpy as np
from hypothesis import example, given, settings

from tests.plans.building import analyse, plans, step

RUNS = 20_000


class Runs(NamedTuple):
    """An item for each run."""

    worked: np.ndarray
    cost: np.ndarray
    time: np.ndarray
    lost: np.ndarray
    kept: np.ndarray


def either(condition, a, b):
    return Runs(*np.where(condition, a, b))


def until_one_works(tries):
    done = tries[0]
    for then in tries[1:]:
        done = either(
            done.worked, done, then._replace(cost=done.cost + then.cost, time=done.time + then.time)
        )
    return done


def execute(node, rng):
    kind = next(iter(node))
    if kind == "step":
        spent = [np.full(RUNS, amount) for amount in (node["cost"], node["latency_ms"], 0, 0)]
        return until_one_works(
            [Runs(rng.random(RUNS) < node["p"], *spent) for _ in range(node["retries"] + 1)]
        )
    if kind == "checkpoint":
        return until_one_works([execute(node[kind], rng) for _ in range(node["retries"] + 1)])
    if kind == "optional":
        part = execute(node[kind], rng)
        lost, kept = np.where(part.worked, part.lost, 1), part.worked
        return part._replace(worked=np.ones(RUNS), lost=lost, kept=kept)
    if kind == "branch":
        first, second = (execute(way["plan"], rng) for way in node[kind])
        taken = either(rng.random(RUNS) < node[kind][0]["share"], first, second)
        return taken._replace(worked=taken.worked * (rng.random(RUNS) < node["p"]))
    parts = [execute(child, rng) for child in node[kind]]
    if kind == "fallback":
        return until_one_works(parts)
    worked, cost, time, lost, kept = np.array(parts, dtype=float).swapaxes(0, 1)
    if kind == "any":
        first = np.where(worked, time, np.inf).min(0)
        return until_one_works(parts)._replace(cost=cost.sum(0), time=np.minimum(first, time.max(0)))
    if kind == "all":
        return Runs(worked.prod(0), cost.sum(0), time.max(0), lost.sum(0), kept.sum(0))
    reached = np.vstack([np.ones(RUNS), worked.cumprod(0)[:-1]])
    return Runs(worked.prod(0), (cost * reached).sum(0), (time * reached).sum(0), lost.sum(0), kept.sum(0))


def with_many_possible_times(kind):
    def side(offset):
        parts = [step("s", 0.7, retries=3, cost=1, latency_ms=offset + 37 * n * n) for n in range(8)]
        return {"checkpoint": {"sequence": parts}, "retries": 2}

    return {kind: [side(100), side(113), side(131)]}


@settings(max_examples=80)
@given(plans())
@example(with_many_possible_times("all"))
@example(with_many_possible_times("any"))
def test_the_figures_are_those_of_real_runs(plan):
    found, runs = analyse(plan), execute(plan, np.random.default_rng(0))
    checks = {
        "success": (found["success"], runs.worked),
        "cost": (found["cost"], runs.cost),
        "latency": (found["latency_ms"], runs.time),
        "full": (found["degradation"]["full"], runs.worked * (runs.lost == 0)),
        "minimal": (found["degradation"]["minimal"], runs.worked * (runs.lost > 1) * (runs.kept == 0)),
    }
    for name, (figure, sample) in checks.items():
        # The second term allows for events too rare to be among the runs.
        slack = 4.5 * sample.std() / RUNS**0.5 + 5e-4 * max(figure, 1)
        assert abs(figure - sample.mean()) <= slack, name
