"""What the model of open-ended runs concludes from a log, and from its own advice."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.advice import outage
from benchmarks.advice.follower import Follower
from trodden.state import archive
from trodden_learners.advice.history import Step


def moves(follower, steps):
    return {move.step: move for move in follower.model.advise(steps, {}, None).moves}


def test_a_step_is_not_blamed_for_the_trouble_that_it_is_taken_in():
    follower, dice = Follower([], 0), random.Random(0)
    for _ in range(1000):
        trouble = dice.random() < 0.5
        reads = dice.random() < (0.3 if trouble else 0.02)
        success = dice.random() < ((0.5 if reads else 0.15) if trouble else 0.95)
        follower.report([Step("test", trouble), Step("read" if reads else "edit"), Step("submit")], success)
    after = moves(follower, [Step("test", True)])
    assert after["read"].success.mean > after["edit"].success.mean + 0.2
    assert after["read"].probability > 0.7


def test_it_keeps_to_the_habit_where_no_run_did_otherwise():
    follower = Follower([], 0)
    for turn in range(300):
        follower.report([Step("a"), Step("b"), Step("c")], turn % 3 > 0)
    after = moves(follower, [Step("a")])
    assert after["b"].probability > 0.8
    assert after["c"].success.low < after["b"].success.mean < after["c"].success.high


@pytest.mark.parametrize("says_so", [True, False])
def test_giving_up_does_not_confirm_itself(says_so):
    follower, trouble = Follower(["retry"], 0), [Step("open", True)]

    def share_given_up(rounds, retry_works):
        stops = 0
        for _ in range(rounds):
            follower.report([Step("open"), Step("save")], True)
            if says_so:
                follower.choose(trouble)
            if follower.model.advise(trouble, {}, None).give_up:
                stops += 1
                follower.report(trouble, False)
            else:
                follower.report([*trouble, Step("retry", not retry_works)], retry_works)
        return stops / rounds

    share_given_up(500, False)
    assert share_given_up(100, False) == pytest.approx(0.9, abs=0.05)
    share_given_up(150, True)
    assert share_given_up(20, True) == 0


def test_a_state_that_always_fails_is_soon_given_up():
    follower, trouble = Follower([], 0), [Step("open", True)]
    for _ in range(200):
        follower.report([Step("open"), Step("save")], True)
        follower.report([*trouble, Step("retry", True)], False)
    assert follower.model.advise(trouble, {}, None).give_up


def test_a_task_that_has_yet_to_succeed_sees_every_other_run_through():
    follower, stops = Follower(["try"], 0), []
    for _ in range(200):
        follower.choose([])
        stops.append(follower.model.advise([], {}, None).give_up)
        follower.report([] if stops[-1] else [Step("try", True)], False)
    assert sum(stops[-20:]) == 10


def test_followed_advice_finds_a_remedy_that_depends_on_an_earlier_error():
    follower, world, results = Follower(outage.TOOLS, 0), np.random.default_rng(0), []
    for _ in range(900):
        steps, success = outage.play(follower.choose, world)
        follower.report(steps, success)
        results.append(success)
    assert np.mean(results[-300:]) > 0.72


histories = st.lists(st.builds(Step, st.sampled_from("abc"), st.booleans(), st.sampled_from([None, "e"])))


@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(histories, st.booleans()), max_size=8), histories)
def test_any_history_is_answered_and_a_checkpoint_changes_nothing(log, steps):
    whole, restored = Follower([], 0), Follower([], 0)
    for run in log:
        whole.report(*run)
        restored.model.load(archive.decode(archive.encode({"learner": restored.model.dump()}))["learner"])
        restored.report(*run)
    advice = whole.model.advise(steps, {}, None, ["a", "new"])
    assert advice == restored.model.advise(steps, {}, None, ["a", "new"])
    assert advice.success == pytest.approx(whole.model.chances(steps, {}, None)[-1])
    assert sum(move.probability for move in advice.moves) == pytest.approx(1)
    assert all(0 <= low <= mean <= high <= 1 for *_, (mean, low, high) in advice.moves)


def test_its_size_is_bounded_however_many_names_there_are():
    follower, sizes = Follower([], 0), []
    for turn in range(120):
        follower.report([Step(f"{turn}.{at}", at % 2 > 0, f"e{turn}") for at in range(10)], turn % 2 > 0)
        sizes.append(follower.model.nbytes)
    assert sizes[-1] < 1.02 * sizes[60] < 20e6
    assert "119.0" in moves(follower, [])
