"""The arithmetic of `auto`'s belief, and that its state is saved whole and stays bounded."""

import itertools
import random
from pathlib import Path

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trodden_learners.auto import belief, layout, user_clusters
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Run
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.features import encoder as context
from trodden_learners.simulation import Simulation

STAGES = [["fetch", "browser"], ["clean", None], ["parse", "llm", "ocr"]]
SPACE = PathSpace.of_stages(STAGES)


def varied_runs(count, seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        path = rng.choice(SPACE.menu.paths)
        run = Run.of(path, rng.random() < 0.6, rng.choice([None, 1]), done=int(rng.random() < 0.1))
        run.context = {"kind": rng.choice(["a", "b", True]), "size": rng.random(), "age": rng.gauss(0, 1e9)}
        run.user, run.reward = f"user{rng.randrange(8)}", run.reward * rng.random()
        yield run


def test_belief_is_bayesian_regression_under_any_prior():
    rng = np.random.default_rng(0)
    design, targets, weights = rng.normal(size=(12, 5)), rng.normal(size=12), np.arange(5)
    held = belief.Belief()
    held.spread_out(weights[:0], 5)
    for rows in np.split(np.arange(12), [1, 2, 6]):
        look = held.look(weights, design[rows])
        held.absorb(look, list(targets[rows] - look.means), [0.5] * len(rows))
    prior = np.array([0.1, 1, 2, 3, 0.01])
    held.reweigh(prior, keep=0.8)
    covariance = np.linalg.inv(0.8 * design.T @ design / 0.5 + np.diag(1 / prior))
    assert held.covariance == pytest.approx(covariance)
    assert held.mean == pytest.approx(covariance @ design.T @ targets * 0.8 / 0.5)


def figures(simulation):
    answer = simulation.answer(context={"kind": "a", "size": 0.3, "age": 5.0}, user="user1")
    return np.array([answer.values, [answer.estimate(at).low for at in range(SPACE.size)]])


def test_a_dump_of_the_release_keeps_what_it_learned_and_learns_on():
    """Release 30c32a7 wrote the file: its dump after `varied_runs(300)`, and its chances and `figures`
    then and later. The release had other priors, so the later figures are only near."""
    with np.load(Path(__file__).with_name("auto_format_1.npz")) as file:
        released = dict(file)
    simulation = Simulation("auto", SPACE)
    for run in varied_runs(300):
        simulation.evidence.add(run)
    simulation.learner.load(released | orjson.loads(released["json"].item()))
    assert figures(simulation) == pytest.approx(released["loaded"][1:], abs=1e-6)
    for run in varied_runs(100, seed=1):
        simulation.report(run)
    assert figures(simulation) == pytest.approx(released["later"][1:], abs=0.04)


def test_older_counts_teach_about_steps():
    simulation, older = Simulation("auto", SPACE), Evidence()
    for turn in range(200):
        older.add(Run.of(("fetch", "parse"), turn % 2 == 0, failed_at=0))
        older.add(Run.of(("browser", "llm"), turn % 2 == 0, failed_at=1))
    simulation.learner.prime(older)
    answer = simulation.answer()
    assert answer.estimate(answer.menu.index["fetch", "parse"]).mean == pytest.approx(0.5, abs=0.05)
    assert answer.estimate(answer.menu.index["browser", "parse"]).mean > 0.8


def test_memory_levels_off_and_new_keys_still_count(monkeypatch):
    monkeypatch.setattr(layout, "MAX_STEPS", 20)
    monkeypatch.setattr(layout, "MAX_PLAIN", 50)
    monkeypatch.setattr(context, "MAX_COLUMNS", 30)
    monkeypatch.setattr(user_clusters, "MAX_USERS", 20)
    simulation, sizes = Simulation("auto", listed([("a",), ("b",)])), []
    for turn in range(1200):
        run = Run.of((f"step{turn}", f"step{turn // 2}"), turn % 3 > 0, failed_at=turn % 2 or None)
        run.context, run.user = {f"key{turn // 4}": "x", "id": str(turn)}, f"user{turn}"
        simulation.learner.observe(run)
        if turn in (700, 1199):
            sizes.append(simulation.learner.nbytes)
    assert sizes[1] < sizes[0] * 1.05
    for _, step, kind in itertools.product(range(250), "ab", "ab"):
        run = Run.of((step,), step == kind)
        run.context = {"kind": kind}
        simulation.learner.observe(run)
    assert [simulation.answer(context={"kind": kind}).chances.argmax() for kind in "ab"] == [0, 1]


def test_the_longest_path_with_the_widest_context():
    path = tuple(f"step{at % 400}" for at in range(500))
    simulation = Simulation("auto", listed([path, ("short",)]))
    wide = {f"key{at}": float(at) if at % 2 else "x" for at in range(256)}
    for run in [Run.of(path, False, 499), Run.of(path, False), Run.of(("short",), True)] * 2:
        run.context = wide
        simulation.report(run)
    assert simulation.answer(context=wide).values.argmax() == 1


values = st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.sampled_from("ab")
contexts = st.dictionaries(st.sampled_from("xyz"), values)


@st.composite
def any_runs(draw):
    path = tuple(draw(st.lists(st.sampled_from(["fetch", "parse", "llm"]), max_size=4)))
    done = draw(st.integers(0, len(path)))
    failed_at = draw(st.none() | st.integers(done, len(path) - 1)) if done < len(path) else None
    run = Run.of(path, draw(st.booleans()), failed_at, done)
    run.context, run.user = draw(contexts), draw(st.sampled_from([None, "ada", "bob"]))
    run.reward = draw(st.just(run.reward) | st.floats(0, 1))
    return [run] * draw(st.sampled_from([1, 25]))


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(any_runs(), max_size=8), contexts, st.sampled_from([(), ("fetch",)]))
def test_any_history_gives_a_sound_answer(history, asked, done):
    simulation = Simulation("auto", SPACE)
    for run in itertools.chain(*history):
        simulation.report(run)
    answer = simulation.answer(context=asked, user="ada", done=done)
    assert answer.chances.min() >= 0
    assert answer.chances.sum() == pytest.approx(1)
    for at in range(len(answer.menu)):
        mean, low, high = answer.estimate(at)
        assert 0 <= low <= mean <= high <= 1


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, SPACE.size), st.sampled_from([(), ("fetch",)])), max_size=6))
def test_an_answer_does_not_depend_on_the_menus_asked_about_before(asked):
    taught, fresh = Simulation("auto", SPACE), Simulation("auto", SPACE)
    for run in varied_runs(30):
        taught.report(run)
    for size, done in asked:
        if (space := listed(SPACE.menu.paths[:size]).narrow(done)).size:
            fresh.learner.load(taught.learner.dump())
            first, second = (each.learner.answer(Question(space, done)).values for each in (taught, fresh))
            assert first.tolist() == second.tolist()
