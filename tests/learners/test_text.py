"""Text as learners read it."""

import random
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.text import Subjects, regret
from tests.learners.teaching import through_json
from tests.support.texts import SUBJECTS, request
from trodden_learners.core.run import Run
from trodden_learners.core.space import listed
from trodden_learners.features.text import features_of, packed, unpacked, with_features
from trodden_learners.simulation import Simulation

PATHS = [("billing",), ("support",)]


def teach(simulation, rng, turns, script="latin"):
    """Gives how many of the last fifty choices were right."""
    right = []
    for _ in range(turns):
        kind = rng.randrange(2)
        text = request(rng, kind, script)
        path = simulation.choose(text=text)
        right.append(path == PATHS[kind])
        simulation.report(Run.of(path, right[-1]), text)
    return sum(right[-50:])


@pytest.mark.parametrize("script", SUBJECTS)
@pytest.mark.parametrize("learner", ["auto", "contextual"])
def test_subjects_are_told_apart_in_any_script(learner, script):
    assert teach(Simulation(learner, listed(PATHS), fit_every=20), random.Random(0), 200, script) >= 46


def test_common_words_do_not_hide_the_subject():
    blind, worded = (
        sum(regret(Subjects(s), "auto", s, told) for s in (0, 1)) for told in ("nothing", "text")
    )
    assert worded < 0.7 * blind


@pytest.mark.parametrize("learner", ["auto", "contextual"])
def test_a_saved_learner_goes_on_alike_through_many_encoders(learner):
    original, loaded = (Simulation(learner, listed(PATHS)).learner for _ in range(2))
    rng = np.random.default_rng(0)
    for turn in range(300):
        features = {
            "encoder": f"model-{turn // 50 % 5}",
            "vector": packed(rng.normal(size=1 + turn // 50 * 9)),
        }
        run = Run.of(PATHS[turn % 2], rng.random() < 0.7)
        run.context = with_features({}, features)
        if turn == 170:
            loaded.load(through_json(original.dump()))
        for each in (original, loaded):
            each.observe(run)
    np.testing.assert_equal(loaded.dump(), original.dump())


def test_the_default_encoder_gives_what_logs_hold():
    features = features_of("Refund order 1234, please!\n退款订单 Ünïcode " * 100)
    assert (features["encoder"], zlib.crc32(features["vector"].encode())) == ("words-1", 1904048751)
    assert features_of("ORDER 1234")["vector"] == features_of("order 9876")["vector"]


@given(st.sampled_from([2, 384, 513, 4096]), st.integers(0, 99), st.sampled_from([1e-300, 1, 1e300]))
def test_packing_keeps_angles(size, seed, scale):
    one, other = np.random.default_rng(seed).normal(size=(2, size)) + 1
    cosine = one.dot(other) / np.linalg.norm(one) / np.linalg.norm(other)
    assert unpacked(packed(one * scale)).dot(unpacked(packed(other))) == pytest.approx(cosine, abs=0.15)
