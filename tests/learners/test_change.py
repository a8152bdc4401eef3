"""Early luck and later change."""

import random

import pytest

from tests.learners.teaching import A, C, history, run
from trodden_learners.core.space import listed
from trodden_learners.registry import LEARNERS
from trodden_learners.simulation import Simulation


def share_at_the_end(name, past, rates, rounds):
    """How many of the last hundred runs went to C, with K's boost in force."""
    simulation, rng = Simulation(name, listed(rates), fit_every=25), random.Random(0)
    for each in past:
        simulation.report(each)
    chosen = []
    for _ in range(rounds):
        chosen.append(simulation.choose())
        simulation.report(run(chosen[-1], rng.random() < rates[chosen[-1]]))
    return chosen[-100:].count(C)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_lucky_early_path_does_not_win_for_good(name):
    past = history({A: 1}, 10) + history({C: 0}, 2)
    assert share_at_the_end(name, past, {A: 0.4, C: 0.9}, 400) > 70


@pytest.mark.parametrize("name", ["auto", "recency", "ucb+recency", "q_learning"])
def test_a_favourite_that_breaks_loses_its_place(name):
    past = history({C: 0.6}, 30) + history({A: 0.95}, 3000)
    assert share_at_the_end(name, past, {A: 0.05, C: 0.6}, 300) > 70


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in ("irl", "epsilon_greedy")])
def test_a_better_newcomer_overtakes_a_habit(name):
    assert share_at_the_end(name, history({A: 0.7}, 2000), {A: 0.7, C: 0.95}, 250) > 70
