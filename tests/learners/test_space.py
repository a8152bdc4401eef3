"""The path space, against listing every path."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trodden_learners.core.run import EDGE
from trodden_learners.core.space import PathSpace, listed

QUICK = settings(max_examples=80, derandomize=True, deadline=None)
STEP = st.sampled_from("abc")
STEPS = st.lists(STEP, max_size=3, unique=True)
PATH = st.lists(STEP, max_size=4).map(tuple)
STAGES = st.lists(st.lists(st.none() | STEP, min_size=1, max_size=3), max_size=4)
EVERY_PATH = [path for length in range(5) for path in itertools.product("abc", repeat=length)]


def spelt(stages):
    return {tuple(filter(None, choice)) for choice in itertools.product(*stages)}


def moves(path):
    return itertools.pairwise((EDGE, *path, EDGE))


def assert_holds(space, paths):
    assert space.size == len(paths)
    assert sorted(space.menu.paths) == sorted(space.automaton) == sorted(paths)
    assert {path for path in EVERY_PATH if path in space} == paths
    assert set(space.steps) == {step for path in paths for step in path}


@QUICK
@given(STAGES)
def test_stages(stages):
    assert_holds(PathSpace.of_stages(stages), spelt(stages))


@QUICK
@given(STEPS, st.dictionaries(STEP, STEPS), STEPS, st.integers(1, 4))
def test_graphs(start, edges, end, longest):
    allowed = {(before, step) for before, onward in {**edges, EDGE: start}.items() for step in onward}
    allowed |= {(step, EDGE) for step in end}
    walks = {path for path in EVERY_PATH if len(path) <= longest and allowed.issuperset(moves(path))}
    assert_holds(PathSpace.of_graph(start, edges, end, longest), walks)


@QUICK
@given(st.lists(PATH, min_size=1, max_size=4))
def test_composed(seen):
    allowed, longest = {move for path in seen for move in moves(path)}, max(map(len, seen))
    made = {path for path in EVERY_PATH if len(path) <= longest and allowed.issuperset(moves(path))}
    assert_holds(PathSpace.composed(seen), made)


@QUICK
@given(STAGES, st.lists(STEP, max_size=2).map(tuple), st.frozensets(STEP, max_size=1), st.frozensets(PATH))
def test_narrowing(stages, done, avoid, banned):
    paths = spelt(stages)
    left = {
        path for path in paths - banned if path[: len(done)] == done and not avoid & set(path[len(done) :])
    }
    for space in (PathSpace.of_stages(stages), listed(sorted(paths))):
        assert_holds(space.narrow(done, avoid, banned), left)


@QUICK
@given(STAGES, st.integers(0, 1000))
def test_the_best_path(stages, seed):
    rng = np.random.default_rng(seed)
    scores = {move: rng.normal() for move in itertools.product([EDGE, *"abc"], "abc")}
    totals = {path: sum(scores.get(move, 0) for move in moves(path)) for path in spelt(stages)}
    best = PathSpace.of_stages(stages).automaton.best(lambda *move: scores[move])
    assert totals[best] == pytest.approx(max(totals.values()))


def test_samples_are_even_where_a_path_can_be_spelt_twice():
    stages, rng = [["a", None], ["a", "b", None], ["c", None]], np.random.default_rng(0)
    automaton = PathSpace.of_stages(stages).automaton
    drawn = Counter(automaton.sample(rng) for _ in range(4000))
    assert drawn == pytest.approx(dict.fromkeys(spelt(stages), 4000 / automaton.size), rel=0.2)


def test_a_vast_space_is_counted_and_sampled_without_listing():
    space = PathSpace.of_stages([[f"{stage}-{tool}" for tool in range(10)] for stage in range(30)])
    assert (space.size, space.menu) == (10**30, None)
    assert space.automaton.sample(np.random.default_rng(0)) in space
