"""What holds for every learner in the registry."""

import doctest
import gc
import json
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.learners.teaching import (
    MILLION,
    A,
    B,
    C,
    attributes,
    chances,
    favourite,
    history,
    run,
    taught,
    through_json,
    varied_runs,
)
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Learner
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.registry import LEARNERS
from trodden_learners.simulation import Simulation

pytestmark = pytest.mark.parametrize("name", LEARNERS)

SLACK_BYTES = 2000


@pytest.mark.parametrize(
    "runs",
    [
        [],
        [run(A, True)],
        [run(A, True), run(B, False)],
        history({A: 0.5, B: 0.5, C: 0.5}, 10),
        history({A: 0, B: 0, C: 0}, 10),
        [run((), True), run(("fetch", "fetch", "fetch"), False, failed_at=1), run(A, True, done=2)],
    ],
    ids=["none", "one", "two", "ties", "all failed", "odd runs"],
)
@pytest.mark.parametrize("paths", [[A, B, C], [A], [(), A, ("fetch",)], [()]], ids=str)
def test_gives_a_distribution(name, runs, paths):
    simulation = taught(name, listed(paths), runs)
    assert set(chances(simulation)) <= set(paths)
    assert set(chances(simulation, context={"size": 3.0, "kind": "pdf"}, user="new")) <= set(paths)


@pytest.mark.parametrize("seed", range(3))
def test_favours_the_best_path_in_any_order(name, seed):
    paths = random.Random(seed).sample([A, B, C], 3)
    runs = history({path: 0.9 if path == C else 0.1 for path in paths})
    assert chances(taught(name, listed(paths), runs))[C] > 0.5


def test_learns_by_playing(name):
    rates, rng = {A: 0.2, B: 0.3, C: 0.9}, random.Random(1)
    simulation = Simulation(name, listed(rates), fit_every=10)
    chosen = []
    for _ in range(300):
        chosen.append(simulation.choose())
        simulation.report(run(chosen[-1], rng.random() < rates[chosen[-1]]))
    assert chosen[-100:].count(C) > 60


def test_asking_changes_nothing(name):
    runs = history({A: 0.6, B: 0.5, C: 0.4}, 10, context={"kind": "pdf"}, user="ada")
    asked, quiet = Simulation(name, listed([A, B, C])), taught(name, listed([A, B, C]), runs)
    for number, each in enumerate(runs):
        if number % 7 == 0:
            asked.answer(context={f"key{number}": "x", "size": 5.0}, user=f"user{number}")
        asked.report(each)
    question = {"context": {"kind": "pdf"}, "user": "ada"}
    assert chances(asked, **question) == pytest.approx(chances(quiet, **question))


@pytest.mark.parametrize(("measure", "weights"), [("cost", (0.5, 0)), ("seconds", (0, 0.5))])
@pytest.mark.parametrize(("cheap", "dear"), [(A, C), (C, A)])
def test_cost_and_latency_count(name, measure, weights, cheap, dear):
    runs = history({A: 0.9, C: 0.9})
    for each in runs:
        setattr(each, measure, 0.01 if each.path == cheap else 1.0)
    simulation = taught(name, listed([A, C]), runs)
    simulation.evidence.set_weights(*weights)
    assert chances(simulation)[cheap] > 0.6


@pytest.mark.parametrize(("good", "poor"), [(A, C), (C, A)])
def test_reward_counts(name, good, poor):
    runs = history({A: 1, C: 1})
    for each in runs:
        each.reward = 0.95 if each.path == good else 0.2
    assert chances(taught(name, listed([A, C]), runs))[good] > 0.6


def test_chooses_the_best_rest_after_done(name):
    good, bad = ("fetch", "llm"), ("fetch", "parse")
    runs = history({C: 1}) + history({good: 0.9, bad: 0.1}, done=1)
    simulation = taught(name, listed([bad, good, C]), runs)
    assert favourite(simulation, done=("fetch",)) == good
    assert favourite(simulation, done=("fetch",), avoid=frozenset({"llm"})) == bad
    assert favourite(simulation, done=good) == good


def test_answers_in_a_space_of_a_million(name):
    space, rng = PathSpace.of_stages(MILLION), np.random.default_rng(0)
    runs = [run(space.automaton.sample(rng), turn % 2 == 0, failed_at=turn % 6) for turn in range(50)]
    simulation = taught(name, space, runs)
    assert len(chances(simulation)) < 2000
    narrowed = chances(simulation, done=("stage0-3",), avoid=frozenset({"stage1-0"}))
    assert all(path[0] == "stage0-3" and path[1] != "stage1-0" for path in narrowed)


def test_extreme_numbers_do_no_harm(name):
    runs = history({A: 0.1, C: 0.9})
    for number, each in enumerate(runs):
        each.context = {"size": (1e155, -1e308, 0.0, 1e308, 5e-324, "text", True)[number % 7]}
    simulation = taught(name, listed([A, C]), runs)
    assert favourite(simulation, context={"size": 1e308}) == C


def test_runs_too_old_to_replay_still_count(name):
    older = Evidence()
    simulation = Simulation(name, listed([A, B, C]))
    for each in history({A: 0.1, B: 0.1, C: 0.9}):
        older.add(each)
        simulation.evidence.add(each)
    simulation.learner.prime(older)
    assert favourite(simulation) == C


SPACES = [
    PathSpace.of_stages([["fetch", "cache"], ["clean", None], ["parse", "llm"]]),
    PathSpace.of_stages(MILLION),
]


@settings(derandomize=True, deadline=None, max_examples=8)
@given(
    space=st.sampled_from(SPACES), seed=st.integers(0, 1000), cut=st.integers(0, 90), more=st.integers(0, 40)
)
def test_a_checkpoint_and_the_later_runs_rebuild_it_exactly(name, space, seed, cut, more):
    """The original is asked and fitted on the way. The others see no evidence until the end."""
    runs = list(varied_runs(space, cut + more, seed))
    original, rebuilt, replayed = (Simulation(name, space, fit_every=40) for _ in range(3))

    def live(some):
        for turn, each in enumerate(some):
            if turn % 15 == 0:
                original.answer(context={"unseen": turn, **each.context}, user=each.user)
            original.report(each)

    live(runs[:cut])
    checkpoint = original.learner.dump()
    live(runs[cut:])
    assert (checkpoint is None) == (type(original.learner).observe is Learner.observe)
    if checkpoint is not None:
        rebuilt.learner.load(through_json(checkpoint))
    for copy, missed in ((rebuilt, runs[cut:]), (replayed, runs)):
        for each in missed:
            copy.learner.observe(each)
        assert attributes(copy.learner.dump()) == attributes(original.learner.dump())
        for each in runs:
            copy.evidence.add(each)

    def answer(simulation):
        if fit := simulation.learner.fit():
            fit()()
        found = simulation.learner.answer(original.question({"kind": "a", "size": 0.5}, "user1", now=1e5))
        return found.menu.paths, found.chances.tolist(), found.values.tolist()

    assert answer(rebuilt) == answer(replayed) == answer(original)


@pytest.mark.parametrize("space", SPACES, ids=["few paths", "a million"])
@pytest.mark.usefixtures("idle_compiler")
def test_nbytes_is_within_half_again_of_the_memory_held(name, space):
    def traced():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    # Libraries are loaded first, since tracing that is slow.
    taught(name, space, varied_runs(space, 5)).answer()
    tracemalloc.start()
    try:
        simulation = taught(name, space, varied_runs(space, 300))
        simulation.answer(context={"kind": "a"}, user="user1")
        claimed, before = simulation.learner.nbytes, traced()
        simulation.learner = None
        held = before - traced()
    finally:
        tracemalloc.stop()
    assert held / 1.5 - SLACK_BYTES < claimed < held * 1.5 + SLACK_BYTES


def test_its_docstring_has_an_example_that_runs(name):
    example = doctest.DocTestParser().get_doctest(LEARNERS[name].__doc__ or "", {}, name, None, None)
    assert f'Simulation("{name}"' in "".join(line.source for line in example.examples)
    assert any(line.want for line in example.examples)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


def test_shows_what_it_learned(name):
    simulation = taught(name, listed([A, B, C]), history({A: 0.1, B: 0.1, C: 0.9}, user="ada"))
    simulation.answer()
    shown = json.loads(json.dumps(simulation.learner.insight(simulation.question()), allow_nan=False))
    assert shown["paths"][0]["path"] == list(C)


def test_params_are_described_and_checked(name):
    params = LEARNERS[name].params_type
    assert all(field.description for field in params.model_fields.values())
    with pytest.raises(ValidationError, match="no_such_param"):
        params.model_validate({"no_such_param": 1})


def test_answers_before_its_first_fit(name):
    simulation = taught(name, listed([A, B, C]), history({A: 0.1, B: 0.1, C: 0.9}, user="ada"))
    question = simulation.question(user="ada")
    answer = simulation.learner.answer(question)
    assert answer.menu.paths[answer.chances.argmax()] == C
    assert simulation.learner.insight(question)["paths"]


def test_a_fit_may_finish_late(name):
    simulation = taught(name, listed([A, B, C]), history({A: 0.1, B: 0.1}, 5, user="ada"))
    job = simulation.learner.fit()
    for each in history({A: 0.1, B: 0.1, C: 0.9}, user="ada"):
        simulation.report(each)
    if job:
        job()()
    answer = simulation.learner.answer(simulation.question(user="ada"))
    assert answer.menu.paths[answer.values.argmax()] == C


def test_one_state_has_one_answer(name):
    space, rng = PathSpace.of_stages(MILLION), np.random.default_rng(0)
    simulation = taught(name, space, [run(space.automaton.sample(rng), turn % 3 > 0) for turn in range(20)])
    assert chances(simulation) == chances(simulation)


def test_long_paths_and_vast_costs_do_no_harm(name):
    long = tuple(f"step{number % 130}" for number in range(500))
    runs = history({long: 0.5, long[:499]: 0.5, A: 0.5}, 2, cost=1e12, user="ada", expert=True)
    simulation = taught(name, listed([long, long[:499], long[1:], A]), runs)
    simulation.evidence.set_weights(1e9, 0)
    assert chances(simulation, user="ada")
    assert chances(simulation, done=long[:400])
    assert json.dumps(simulation.learner.insight(simulation.question()), allow_nan=False)


def test_keeps_to_a_graph_with_cycles(name):
    edges = {step: list("abcd") for step in "abcd"}
    space, rng = PathSpace.of_graph(["a", "b"], edges, ["c", "d"]), random.Random(0)
    assert space.menu is None
    simulation = Simulation(name, space, fit_every=5)
    for turn in range(10):
        assert chances(simulation, done=("a", "c")[: turn % 3], avoid=frozenset("b"[: turn % 2]))
        simulation.report(run(simulation.choose(), rng.random() < 0.5))


def test_params_at_their_limits_do_no_harm(name):
    space = PathSpace.of_stages([["fetch", "browser", "cache"], ["clean", None], ["parse", "llm"]])
    runs = history({A: 0.6, B: 0, C: 1}, 4, context={"kind": "pdf"}, user="ada")
    for param, schema in LEARNERS[name].params_type.model_json_schema()["properties"].items():
        limits = [schema[limit] for limit in ("minimum", "maximum") if limit in schema]
        limits += schema.get("enum", []) + [1e-300] * ("exclusiveMinimum" in schema)
        # A floor may not pass ε.
        for value in limits[:1] if param == "floor" else limits:
            assert chances(taught(name, space, runs, **{param: value}), user="ada"), (param, value)
