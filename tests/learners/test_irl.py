"""Inverse reinforcement learning."""

import itertools

import numpy as np
import pytest

from tests.learners.teaching import MILLION, A, C, chances, favourite, history, run, shown, taught
from trodden_learners.algorithms.irl import NO_EXPERTS
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.models.maxent import soft_values
from trodden_learners.simulation import Simulation

SHORT, LONG = tuple("ABDE"), tuple("ABCDE")


@pytest.mark.parametrize(
    ("usual", "special"),
    [({"input": "clean"}, {"input": "messy"}), ({}, {"messy": True}), ({"size": 10.0}, {"size": 9e9})],
)
@pytest.mark.parametrize("done", [(), ("A", "B")])
def test_takes_the_extra_step_only_where_the_expert_did(usual, special, done):
    runs = [
        *history({SHORT: 1}, 3, expert=True, context=usual),
        run(LONG, True, expert=True, context=special),
    ]
    simulation = taught("irl", listed([LONG, SHORT]), runs)
    assert chances(simulation, done=done, context=usual)[SHORT] > 0.95
    assert chances(simulation, done=done, context=special)[LONG] > 0.75
    assert favourite(simulation, done=done) == SHORT


def test_matches_how_often_the_experts_took_each_path():
    runs = history({SHORT: 1}, 30, expert=True) + history({LONG: 1}, 10, expert=True)
    simulation = taught("irl", listed([LONG, SHORT]), runs, temperature=1, value_weight=0)
    assert chances(simulation)[SHORT] == pytest.approx(0.75, abs=0.02)
    rewards = {(row["from"], row["to"]) for row in shown(simulation)["transition_rewards"]}
    assert {(None, "A"), ("B", "C"), ("B", "D"), ("E", None)} <= rewards


def test_warns_until_there_is_an_expert_and_then_follows_them():
    simulation = taught("irl", listed([A, C]), history({A: 0.8}))
    assert simulation.answer().warnings == (NO_EXPERTS,)
    assert favourite(simulation) == A
    for each in history({C: 1}, 3, expert=True):
        simulation.report(each)
    assert simulation.answer().warnings == ()
    assert favourite(simulation) == C


def test_experts_too_old_to_replay_still_count():
    simulation = Simulation("irl", listed([A, C]))
    simulation.evidence = simulation.learner.evidence = older = Evidence()
    for each in history({A: 0.9}) + history({C: 1}, 5, expert=True):
        older.add(each)
    assert favourite(simulation) == C


def test_finds_the_experts_path_among_a_million():
    path = tuple(stage[3] for stage in MILLION)
    assert (
        chances(taught("irl", PathSpace.of_stages(MILLION), history({path: 1}, 3, expert=True)))[path] > 0.9
    )


def test_soft_values_against_listing_every_walk():
    rewards = np.random.default_rng(0).normal(size=(3, 3))
    total, expected = 0.0, np.zeros((3, 3))
    for length in range(4):
        for steps in itertools.product((1, 2), repeat=length):
            moves = list(itertools.pairwise((0, *steps, 0)))
            weight = np.exp(sum(rewards[move] for move in moves))
            total += weight
            for move in moves:
                expected[move] += weight
    log_partition, counts = soft_values(rewards[None], np.array([[1.0, 0, 0]]), horizon=3)
    assert log_partition == pytest.approx(np.log(total))
    assert counts[0] == pytest.approx(expected / total)
