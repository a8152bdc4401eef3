"""K, and the boost that it earns."""

from collections import Counter

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learners.teaching import A, B, C, history, taught
from trodden_learners.core.learner import Answer, draw
from trodden_learners.core.run import Run
from trodden_learners.core.space import Menu, listed
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.k_factor import band, boosted


def record_of(counts, failures=0):
    """The failures are A's, and come last."""
    record, runs = TrackRecord(), [Run.of(path, True) for path in Counter(counts).elements()]
    for number, run in enumerate(runs + [Run.of(A, False)] * failures):
        record.add(number, run)
    return record


def suggested(base, counts, failures=0):
    answer = Answer(Menu([A, B]), np.array(base), np.zeros(2), str)
    return boosted(answer, record_of(counts, failures), 1.0)


def test_k_is_a_share_of_the_window():
    counts = {A: 847, B: 102, C: 38, (): 13}
    assert list(map(record_of(counts).traffic.k, counts)) == [0.847, 0.102, 0.038, 0.013]


def test_traffic_tilts_two_equally_good_paths():
    assert suggested([0.5, 0.5], {A: 80, B: 20}) == pytest.approx([0.6, 0.4])


def test_no_boost_for_a_path_that_is_probably_not_the_best():
    assert suggested([0.1, 0.9], {A: 100}) == pytest.approx([0.1, 0.9])
    assert suggested([0.5, 0.5], {A: 100}, failures=10) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(("lately", "degraded"), [(0.9, False), (0.3, True)])
def test_a_favourite_is_degraded_when_its_latest_runs_are_clearly_worse(lately, degraded):
    simulation = taught("ucb", listed([A]), history({A: 0.9}, 300) + history({A: lately}, 30))
    assert bool(simulation.record.degradation(A)) == degraded


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.99])
def test_a_steady_path_is_seldom_taken_for_degraded(rate):
    record, alarms = TrackRecord(), 0
    for number, success in enumerate(np.random.default_rng(0).random(10_000) < rate):
        record.add(number, Run.of(A, bool(success)))
        alarms += bool(record.degradation(A))
    assert alarms <= 20


def test_bands():
    edges = {0.499: "exploring", 0.5: "leaning", 0.85: "preferred", 0.989: "preferred", 0.99: "settled"}
    assert {k: band(k, 30) for k in edges} == edges
    assert band(1.0, 29) == "exploring"


def test_a_draw_never_lands_on_a_chance_of_zero():
    cumulative = np.cumsum([0, 0.25, 0, 0.75, 0])
    assert [draw(cumulative, uniform) for uniform in (0, 0.2499, 0.25, 1 - 1e-16)] == [1, 1, 3, 3]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.integers(1, 5),
    st.lists(
        st.tuples(st.sampled_from("+++-=s"), st.integers(1, 6), st.sampled_from([A, B, C])), max_size=20
    ),
)
def test_counts_are_those_of_the_latest_runs_whatever_happens(window, events):
    traffic, log = TrafficWindow(window), []
    for arrival, (event, number, path) in enumerate(events):
        if event == "+":
            traffic.add(float(number), arrival, path, True)
            log.append((number, arrival, path))
        elif event == "-" and log:
            traffic.remove(*log.pop(number % len(log))[:2])
        elif event == "=":
            traffic.resize(window := number)
        elif event == "s":
            traffic = TrafficWindow.load(orjson.loads(orjson.dumps(traffic.dump())))
        assert traffic.counts == Counter(path for *_, path in sorted(log)[-window:])
        assert len(traffic) == min(len(log), window)
