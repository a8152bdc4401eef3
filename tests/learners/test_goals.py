"""Goals: the least cost that keeps success up, within limits on cost and latency."""

from typing import NamedTuple

import numpy as np
import orjson
import pytest

from trodden_learners.core.goal import Goal
from trodden_learners.core.run import Attempt, Run
from trodden_learners.core.space import listed
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.registry import LEARNERS
from trodden_learners.simulation import Simulation


class Model(NamedTuple):
    success: float
    cost: float
    # The share of its calls that take 5 s. The others take half a second.
    slow: float = 0.0


MODELS = {"small": Model(0.7, 1), "large": Model(0.98, 10)}


def aiming(models, learner="auto", **goal):
    simulation = Simulation(learner, listed((name,) for name in models), fit_every=100)
    simulation.record.set_goal(Goal(**goal))
    return simulation


def play(simulation, models, jobs, attempts=1, request=lambda rng: {}, seed=1):
    """A model may be a function of the context. Gives each job's success, cost, seconds and first path."""
    rng, played = np.random.default_rng(seed), []
    for _ in range(jobs):
        context, ease, tried, made = request(rng), rng.random(), (), []
        while not any(run.success for run in made):
            decision = simulation.decide(context, tried=tried, attempts=attempts)
            path = decision.draw(simulation.rng.random)[0]
            if tried and simulation.rng.random() < decision.give_up(path):
                break
            model = models[path[0]](context) if callable(models[path[0]]) else models[path[0]]
            run = Run.of(path, ease < model.success)
            run.cost, run.seconds = model.cost, 5 if rng.random() < model.slow else 0.5
            run.context, run.tried, run.at = context, tried, simulation.runs
            simulation.report(run)
            tried, made = (*tried, Attempt(path)), [*made, run]
            if len(made) == attempts:
                break
        spent = sum(run.cost for run in made), sum(run.seconds for run in made)
        played.append((made[-1].success, *spent, made[0].path[0], context))
    return played


def mean(played, column):
    return np.mean([job[column] for job in played])


@pytest.mark.parametrize("learner", ["auto", "thompson", "contextual"])
def test_it_mixes_paths_where_a_mix_is_cheapest(learner):
    """The cheapest mix has 71% large, and costs 7.4."""
    simulation = aiming(MODELS, learner, min_success=0.9)
    played = play(simulation, MODELS, 1500)
    assert mean(played, 0) > 0.895
    assert mean(played[500:], 1) < 8.2
    assert simulation.record.goal.status().met


def test_easy_requests_go_to_the_cheap_path():
    models = MODELS | {"small": lambda context: Model(0.97 if context["kind"] == "easy" else 0.4, 1)}
    played = play(
        aiming(models, min_success=0.93),
        models,
        1000,
        request=lambda rng: {"kind": ["easy", "hard"][rng.integers(2)]},
    )
    assert mean(played, 0) > 0.925
    assert mean([job for job in played[300:] if job[4]["kind"] == "easy"], 1) < 1.5


def test_long_requests_go_to_the_cheap_path_since_they_save_most():
    models = {
        name: lambda context, m=model: m._replace(cost=m.cost * context["tokens"])
        for name, model in MODELS.items()
    }
    played = play(
        aiming(models, min_success=0.9),
        models,
        1200,
        request=lambda rng: {"tokens": [100, 5000][rng.integers(2)]},
    )
    assert np.mean([job[4]["tokens"] == 5000 for job in played[300:] if job[3] == "small"]) > 0.9


def test_it_works_across_attempts():
    """Small and then large costs 4, and more than meets the goal."""
    played = play(aiming(MODELS, min_success=0.9), MODELS, 900, attempts=2)
    assert mean(played, 0) > 0.895
    assert mean(played[400:], 1) < 4.1


def test_it_follows_a_fall_and_makes_up_the_shortfall():
    simulation = aiming(MODELS, min_success=0.9)
    before = play(simulation, MODELS | {"small": Model(0.96, 1)}, 1500)
    after = play(simulation, MODELS | {"small": Model(0.4, 1)}, 700, seed=2)
    assert mean(before[-500:], 1) < 1.6
    assert mean(after, 0) > 0.885


@pytest.mark.parametrize("learner", sorted(LEARNERS))
def test_every_learner_keeps_to_the_limits(learner):
    models = {
        "tiny": Model(0.5, 1),
        "slow": Model(0.97, 2, 0.3),
        "fair": Model(0.85, 3),
        "dear": Model(0.95, 20),
    }
    simulation = aiming(models, learner, min_success=0.99, max_p95_ms=2000, max_cost=4)
    played = play(simulation, models, 600)
    assert mean(played, 1) < 4.1
    assert np.percentile([job[2] for job in played], 95) < 2
    assert mean(played[200:], 0) > 0.7
    assert simulation.record.goal.missed == ["min_success"]


def test_the_limits_hold_for_whole_jobs():
    played = play(aiming(MODELS, max_cost=3), MODELS, 900, attempts=2)
    assert 2.5 < mean(played, 1) < 3.1
    assert mean(played[300:], 0) > 0.82


def test_declared_costs_spare_the_trial_of_dear_paths():
    models = {"small": Model(0.95, 1), **{f"large{n}": Model(0.97, 100) for n in range(8)}}
    blind, told = (aiming(models, min_success=0.8) for _ in range(2))
    told.evidence.expected_costs = {name: model.cost * 2 for name, model in models.items()}
    assert mean(play(told, models, 200), 1) < 0.6 * mean(play(blind, models, 200), 1)
    assert told.evidence.expected("cost", ("small",)) == 1


def test_the_fragility_budget_is_judged_for_the_context():
    models = MODELS | {"small": lambda context: Model(0.95 if context["kind"] == "easy" else 0.3, 1)}
    simulation, rng = Simulation("auto", listed([("small",), ("large",)])), np.random.default_rng(0)
    for number in range(200):
        name, context = ["small", "large"][number % 2], {"kind": ["easy", "hard"][number // 2 % 2]}
        model = models[name](context) if name == "small" else models[name]
        run = Run.of((name,), rng.random() < model.success)
        run.cost, run.context = model.cost, context
        simulation.report(run)
    simulation.fragility_budget = 0.15
    simulation.evidence.set_weights(0.1, 0)
    assert simulation.decide({"kind": "easy"}).table()[0][0] == ("small",)
    assert simulation.decide({"kind": "hard"}).table() == simulation.decide().table() == [(("large",), 1.0)]


def test_a_loaded_record_goes_on_alike():
    simulation = aiming(MODELS, min_success=0.9, max_cost=8, max_p95_ms=900)
    play(simulation, MODELS, 60, 2, lambda rng: {"kind": str(rng.integers(2)), "size": rng.random()})
    original = simulation.record
    copy = TrackRecord.load(orjson.loads(orjson.dumps(original.dump())))
    run = Run.of(("large",), True)
    run.cost, run.tried, run.context = 3.0, (Attempt(("small",)),), {"kind": "1", "size": 7}
    for record in (original, copy):
        record.add(1000, run)
    assert orjson.dumps(copy.dump()) == orjson.dumps(original.dump())
