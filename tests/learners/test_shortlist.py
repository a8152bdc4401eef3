"""Spaces with too many paths to try them all."""

import random

import numpy as np
import pytest

from tests.learners.teaching import MILLION, chances, history, run, taught
from trodden_learners.core.space import PathSpace, listed

PLAIN = tuple(stage[0] for stage in MILLION)
BY_PATH = ["epsilon_greedy", "ucb", "thompson", "recency", "ucb+recency", "clustering", "clustering+thompson"]
BY_PATH += ["collaborative"]


def tools(count):
    return listed((f"tool{number}",) for number in range(count))


def menu_after(first_runs, cost_weight=0.0):
    """Then 200 other paths succeed once each, dearly."""
    space, rng = PathSpace.of_stages(MILLION), np.random.default_rng(0)
    lucky = [run(space.automaton.sample(rng), True, cost=1.0) for _ in range(200)]
    simulation = taught("ucb", space, first_runs + lucky)
    simulation.evidence.set_weights(cost_weight, 0)
    return simulation.answer().menu.paths


def test_a_well_tried_path_is_not_crowded_out_by_lucky_ones():
    assert PLAIN in menu_after(history({PLAIN: 0.4}, 100))


def test_a_cheap_path_is_kept_once_cost_counts():
    rivals = history({(*PLAIN[:5], step): 1 for step in MILLION[5][1:]}, 5, cost=1.0)
    runs = history({PLAIN: 0.5}, 2, cost=0.0) + rivals
    runs += history({PLAIN[:1]: 0}, 20, failed_at=0)
    assert PLAIN not in menu_after(runs)
    assert PLAIN in menu_after(runs, cost_weight=0.5)


def uses_of_a_proven_path(name, space, rate):
    """Of 100 runs, after 500 of its own. Every other path works a quarter as often."""
    best, rng = next(iter(space.automaton)), random.Random(0)
    simulation, chosen = taught(name, space, history({best: rate}, 500)), []
    simulation.fit_every = 25
    for _ in range(100):
        chosen.append(simulation.choose())
        simulation.report(run(chosen[-1], rng.random() < (rate if chosen[-1] == best else rate / 4)))
    return chosen.count(best)


@pytest.mark.parametrize("rate", [0.95, 0.4])
@pytest.mark.parametrize("name", BY_PATH)
def test_a_proven_path_gets_most_runs_among_a_million(name, rate):
    assert uses_of_a_proven_path(name, PathSpace.of_stages(MILLION), rate) > 60


@pytest.mark.parametrize("name", ["q_learning", "contextual"])
def test_a_learner_that_goes_by_steps_keeps_to_a_reliable_path_among_a_million(name):
    assert uses_of_a_proven_path(name, PathSpace.of_stages(MILLION), 0.95) > 60


@pytest.mark.parametrize(
    "name", [*BY_PATH, "q_learning", "contextual", "auto", "bayes_opt", "mcts", "genetic"]
)
def test_a_proven_path_gets_most_runs_in_a_long_list(name):
    assert uses_of_a_proven_path(name, tools(1025), 0.95) > 60


@pytest.mark.parametrize("name", ["recency", "ucb+recency"])
def test_a_learner_that_forgets_does_not_spend_its_runs_on_relearning(name):
    assert uses_of_a_proven_path(name, tools(200), 0.95) > 60


@pytest.mark.parametrize("name", [*BY_PATH, "q_learning", "mcts", "genetic"])
def test_a_better_newcomer_is_still_found(name):
    poor, rng = ("tool0",), random.Random(0)
    simulation = taught(name, tools(1025), history({poor: 0.3}, 50))
    simulation.fit_every = 25
    for _ in range(120):
        path = simulation.choose()
        simulation.report(run(path, rng.random() < (0.3 if path == poor else 0.9)))
    assert chances(simulation).get(poor, 0) < 0.1
