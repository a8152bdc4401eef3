"""Runs and questions for the learners' tests."""

import random
from collections import deque

import numpy as np
import orjson
import pytest

from trodden_learners.core.run import Run
from trodden_learners.simulation import Simulation

A, B, C = ("fetch", "parse"), ("browser", "parse"), ("cache", "llm")
MILLION = [[f"stage{stage}-{tool}" for tool in range(10)] for stage in range(6)]


def run(path, success, **fields):
    made = Run.of(path, success, fields.pop("failed_at", None), fields.pop("done", 0))
    for field, value in fields.items():
        setattr(made, field, value)
    return made


def history(rates, rounds=60, **fields):
    """The paths in turn, each succeeding at exactly its rate, evenly spread."""
    return [
        run(path, int((turn + 1) * rate + 1e-9) > int(turn * rate + 1e-9), **fields)
        for turn in range(rounds)
        for path, rate in rates.items()
    ]


def varied_runs(space, count, seed=0):
    """With contexts, users, experts, graded rewards, costs, resumed runs and failures named or not."""
    rng, sampler = random.Random(seed), np.random.default_rng(seed)
    for turn in range(count):
        path, success = space.automaton.sample(sampler), rng.random() < 0.6
        yield run(
            path,
            success,
            failed_at=rng.choice([None, 1]),
            done=int(rng.random() < 0.1),
            context={"kind": rng.choice(["a", "b", True]), "size": rng.random(), "age": rng.gauss(0, 1e9)},
            user=f"user{rng.randrange(8)}",
            expert=rng.random() < 0.2,
            reward=success * rng.random(),
            cost=rng.random(),
            at=turn * 600.0,
        )


def through_json(state):
    return {k: v if isinstance(v, np.ndarray) else orjson.loads(orjson.dumps(v)) for k, v in state.items()}


def attributes(value):
    """All that an object holds, as plain values, bar its private caches and the shared evidence."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, (list, tuple, deque, dict)):
        return [attributes(item) for item in (value.items() if isinstance(value, dict) else value)]
    if names := getattr(value, "__dict__", None) or getattr(value, "__slots__", None):
        return {n: attributes(getattr(value, n)) for n in names if n[0] != "_" and n != "evidence"}
    return value


def taught(name, space, runs, **params):
    simulation = Simulation(name, space, params)
    for each in runs:
        simulation.report(each)
    return simulation


def chances(simulation, **question):
    answer = simulation.answer(**question)
    assert answer.chances.shape == answer.values.shape == (len(answer.menu),)
    assert np.isfinite(answer.chances).all()
    assert np.isfinite(answer.values).all()
    assert (answer.chances >= 0).all()
    assert answer.chances.sum() == pytest.approx(1)
    space = simulation.question(**question).space
    assert all(path in space for path in answer.menu.paths)
    likeliest = int(answer.chances.argmax())
    assert answer.reason(likeliest)
    if answer.estimate:
        mean, low, high = answer.estimate(likeliest)
        assert 0 <= low <= mean <= high <= 1
    return dict(zip(answer.menu.paths, answer.chances.tolist(), strict=True))


def favourite(simulation, **question):
    found = chances(simulation, **question)
    return max(found, key=found.get)


def shown(simulation, **question):
    simulation.answer(**question)
    return simulation.learner.insight(simulation.question(**question))
