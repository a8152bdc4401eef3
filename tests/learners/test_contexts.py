"""The learners that keep contexts: one encoding, exact saved state, and bounded memory."""

import gc
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learners.teaching import MILLION, A, B, C, chances, favourite, history, run, taught
from trodden.state.archive import decode, encode
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.features import encoder
from trodden_learners.features.window import Window
from trodden_learners.simulation import Simulation

EACH = pytest.mark.parametrize(
    "name", ["contextual", "contextual+collaborative", "irl", "q_learning", "mcts+q_learning"]
)
VALUES = st.floats(-1e308, 1e308) | st.booleans() | st.sampled_from(["x", "y\n" * 80])


def varied_runs(count, stages=MILLION[:2], keys=3):
    rng = random.Random(0)
    for turn in range(count):
        context = {f"size{key}": rng.random() for key in range(keys)}
        yield run(
            tuple(rng.choice(stage) for stage in stages),
            rng.random() < 0.6,
            failed_at=rng.choice([None, 1]),
            done=int(turn % 11 == 10),
            context=context | {"kind": rng.choice("abc"), "id": f"request{turn}"},
            user=f"user{rng.randrange(20)}",
            expert=turn % 7 == 0,
        )


def stored(learner):
    """The state after a trip through the service's snapshot, in a form that can be compared."""
    state = decode(encode({"learner": learner.dump()}))["learner"]
    return {name: part.tobytes() if hasattr(part, "tobytes") else part for name, part in state.items()}


@settings(max_examples=50, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), max_size=8))
def test_kept_runs_are_read_as_a_question_would_be(contexts):
    window = Window(100)
    for context in contexts:
        window.add(run(A, True), context, "ada")
    kept, features = window.reader()()
    assert len(kept) == len(contexts)
    questions = [window.encoder.named(context, "ada") for context in contexts]
    for feature in features:
        assert feature.dense(len(kept)) == pytest.approx([each[feature.column] for each in questions])
    needed = {name for name in window.encoder.columns if name[0] != encoder.BEND}
    assert needed <= {feature.column for feature in features}


def test_a_column_that_changes_meaning_does_not_inherit_old_runs(monkeypatch):
    monkeypatch.setattr(encoder, "MAX_VALUES", 1)
    window = Window(5000)
    for kind in ["old"] * 10 + ["new"] * 1000:
        window.add(run(A, True), {"kind": kind}, None)
    (feature,) = window.reader()()[1]
    assert feature.column[2] == "new"
    assert feature.rows.min() >= 10


def test_the_window_is_bounded_in_bytes_and_keeps_the_latest():
    window = Window(5000, max_bytes=20_000)
    for turn in range(300):
        window.add(run((f"step{turn}",), True), {f"key{key}": turn / 7 for key in range(50)}, None)
    assert 15_000 < len(window.lines) <= 20_000
    assert [each.path for each in window.reader(2)()[0]] == [("step298",), ("step299",)]


def test_one_demonstration_in_a_new_context_counts_after_many_others():
    runs = [*history({A: 1}, 12, expert=True), run(C, True, expert=True, context={"scan": True})]
    simulation = taught("irl", listed([A, C]), runs)
    assert (favourite(simulation), favourite(simulation, context={"scan": True})) == (A, C)


def test_runs_that_arrive_during_a_fit_count_as_if_they_had_followed_it():
    first = history({A: 0.9, C: 0.1}, 10, context={"kind": "pdf"}) + history(
        {B: 0.5}, context={"kind": "html"}
    )
    later = history({A: 0, C: 1}, 15, context={"kind": "html"})
    values = []
    for late in (True, False):
        simulation = taught("contextual", listed([A, B, C]), first)
        finish = simulation.learner.fit()()
        if not late:
            finish()
        for each in later:
            simulation.report(each)
        if late:
            finish()
        values.append(simulation.learner.answer(simulation.question({"kind": "html"})).values)
    assert values[0] == pytest.approx(values[1])
    assert values[0].argmax() == 2


@EACH
@pytest.mark.parametrize("cut", [0, 5, 90])
def test_state_follows_from_the_runs_alone_and_survives_a_snapshot(name, cut):
    runs, space = list(varied_runs(120)), PathSpace.of_stages(MILLION[:2])
    asked = Simulation(name, space, fit_every=40)
    for turn, each in enumerate(runs):
        if turn == cut:
            state = asked.learner.dump()
        if turn % 10 == 0:
            asked.answer(context={"new": 1.0}, user="user1")
        asked.report(each)
    rebuilt = type(asked.learner)(Evidence(), asked.learner.params)
    rebuilt.load(decode(encode({"learner": state}))["learner"])
    for each in runs[cut:]:
        each.context = dict(reversed(each.context.items()))
        rebuilt.observe(each)
    assert stored(rebuilt) == stored(asked.learner)
    original, copy = taught(name, space, runs), Simulation(name, space)
    copy.learner, copy.evidence = rebuilt, original.evidence
    rebuilt.evidence = original.evidence
    question = {"context": runs[0].context, "user": "user1"}
    assert chances(copy, **question) == chances(original, **question)
    assert copy.answer(**question).values.tolist() == original.answer(**question).values.tolist()


@EACH
@pytest.mark.parametrize(("stages", "keys"), [(MILLION[:2], 20), (MILLION, 1)], ids=["wide", "long"])
@pytest.mark.usefixtures("idle_compiler")
def test_nbytes_is_near_the_memory_held(name, stages, keys):
    # This also loads the libraries, which are not the learner's memory.
    first = taught(name, PathSpace.of_stages(stages), varied_runs(120, stages, keys))
    first.answer()
    tracemalloc.start()
    try:
        learner = type(first.learner)(first.evidence, first.learner.params)
        for each in varied_runs(120, stages, keys):
            learner.observe(each)
        if fit := learner.fit():
            fit()()
        claimed = learner.nbytes
        del fit
        gc.collect()
        with_learner = tracemalloc.get_traced_memory()[0]
        del learner
        gc.collect()
        held = with_learner - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / 1.5 < claimed < held * 1.5
