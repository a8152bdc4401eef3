"""The learners that go by counts, on values worked by hand."""

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import integrate, stats

from tests.learners.teaching import A, B, C, chances, favourite, history, run, taught
from trodden_learners.algorithms.epsilon_greedy import WEEK
from trodden_learners.algorithms.ucb import upper_bounds
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.space import listed
from trodden_learners.simulation import Simulation


@pytest.mark.parametrize(("week", "epsilon"), [(1, 0.30), (4, 0.15), (12, 0.05), (52, 0.01), (500, 0.01)])
def test_epsilon_falls_with_age(week, epsilon):
    simulation = taught("epsilon_greedy", listed([A, B]), history({A: 1, B: 0}, 2), decay_by="age")
    assert chances(simulation, now=week * WEEK)[B] == pytest.approx(epsilon / 2)


@pytest.mark.parametrize(("rounds", "epsilon"), [(0, 0.30), (50, 0.15), (2000, 0.01)])
def test_epsilon_falls_with_runs(rounds, epsilon):
    simulation = taught("epsilon_greedy", listed([A, B]), history({A: 1, B: 0}, rounds))
    assert simulation.learner.epsilon(now=0) == pytest.approx(epsilon)


def test_a_floor_above_epsilon_is_refused():
    with pytest.raises(ValidationError, match="floor must not be above epsilon"):
        Simulation("epsilon_greedy", listed([A]), {"epsilon": 0.1, "floor": 0.2})


@pytest.mark.parametrize(
    ("total", "mean", "runs", "score"),
    [(500, 0.92, 100, 1.045), (500, 0.80, 5, 1.357), (550, 0.70, 55, 0.869)],
)
def test_ucb_scores(total, mean, runs, score):
    assert upper_bounds(np.array([mean]), np.array([runs]), total, 0.5) == pytest.approx([score], abs=5e-4)


def test_ucb_prefers_the_doubtful_path_of_the_worked_example():
    runs = history({A: 0.92}, 100) + history({B: 0.8}, 5) + history({C: 0.5}, 395)
    assert chances(taught("ucb", listed([A, B, C]), runs))[B] == 1


def test_ucb_shares_among_the_untried():
    assert chances(taught("ucb", listed([A, B, C]), history({A: 1}))) == {A: 0, B: 0.5, C: 0.5}


def test_thompson_belief():
    simulation = taught("thompson", listed([A]), history({A: 0.9}, 100))
    assert simulation.learner.belief(*simulation.evidence.records([A])) == ([91], [11])


def test_thompson_chance_is_that_of_being_best():
    simulation = taught("thompson", listed([A, B]), history({A: 0.9}, 100) + history({B: 0.8}, 10))
    exact, _ = integrate.quad(lambda rate: stats.beta.pdf(rate, 91, 11) * stats.beta.cdf(rate, 9, 3), 0, 1)
    assert chances(simulation)[A] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("age_in", ["runs", "days"])
def test_recency_weighs_by_age(age_in):
    verdicts = {30: True, 20: True, 10: False, 5: True, 2: True, 1: False, 0: True}
    runs = [
        run(A if age in verdicts else B, verdicts.get(age, False), at=(30 - age) * 86400.0)
        for age in range(30, -1, -1)
    ]
    if age_in == "days":
        runs.reverse()
    simulation = taught("recency", listed([A, B]), runs, age_in=age_in)
    assert simulation.answer(now=30 * 86400.0).values[0] == pytest.approx(0.677, abs=5e-4)
    record = simulation.evidence.record(A)
    assert record.successes / record.runs == pytest.approx(0.714, abs=5e-4)


@pytest.mark.parametrize(("name", "params"), [("recency", {}), ("ucb+recency", {"decay": 0.95})])
def test_a_stale_path_is_tried_again(name, params):
    failures = history({B: 0}, 10)
    assert favourite(taught(name, listed([A, B]), failures + history({A: 0.8}, 10), **params)) == A
    assert favourite(taught(name, listed([A, B]), failures + history({A: 0.8}, 200), **params)) == B


def test_ucb_with_no_decay_is_plain_ucb():
    runs = history({A: 0.9}, 50) + history({B: 0.6}, 5) + history({C: 0.7}, 20)
    plain = taught("ucb", listed([A, B, C]), runs)
    assert chances(taught("ucb+recency", plain.space, runs, decay=1, c=0.5)) == chances(plain)


def test_recency_does_not_blame_a_rest_for_older_failures_before_it():
    rival, older = ("fetch", "llm"), Evidence()
    for each in history({A: 0}, 50, failed_at=0) + history({A: 1, rival: 0.5}, 20):
        older.add(each)
    simulation = Simulation("recency", listed([A, rival]))
    simulation.learner.prime(older)
    assert favourite(simulation) == rival
    assert favourite(simulation, done=("fetch",)) == A
