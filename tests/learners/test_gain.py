"""The comparison of two arms, on numbers that can be worked by hand."""

import pytest

from benchmarks.gain import losses, peeking
from trodden_learners.models.gain import PERIODS, Assignment, Comparison, Result


def compared(stretches, by_user=False, groups=128):
    """Each stretch is: whether it got the baseline, the share, its jobs, and how many in ten work."""
    comparison, number = Comparison(0, by_user), 0
    for to_baseline, share, jobs, tenths in stretches:
        for job in range(jobs):
            number += 1
            comparison.add(
                number, Assignment(to_baseline, share, job % groups), Result(True, job % 10 < tenths)
            )
    return comparison


def test_a_fall_in_both_arms_is_no_loss_though_the_share_changed():
    before, after = [(True, 0.5, 500, 9), (False, 0.5, 500, 9)], [(True, 0.1, 100, 5), (False, 0.1, 900, 5)]
    comparison = compared(before + after)
    assert comparison.success().mean == pytest.approx(0)
    assert comparison.history()[-1].jobs == 2000
    assert len(comparison.history()) <= PERIODS


def test_many_jobs_of_a_few_users_prove_little():
    stretches = [(True, 0.5, 1000, 5), (False, 0.5, 1000, 7)]
    assert compared(stretches, groups=10).success().low > 0.1
    assert compared(stretches, by_user=True, groups=10).success().low < 0
    # Each of these users has every kind of result, so they are alike and their jobs count.
    assert compared(stretches, by_user=True, groups=101).success().low > 0.1


def test_the_benchmark_runs_and_max_loss_holds_in_it():
    rates = [0.9, 0.2, 0.2, 0.2, 0.2]
    assert losses.play(rates, 0.02, 200, seed=0)[0] <= 0.02 < losses.play(rates, None, 100, seed=0)[0]
    watched = peeking.watch(peeking.WORLDS["500 users"], 400, seed=0)
    assert (watched.success, watched.cost) == (True, True)
