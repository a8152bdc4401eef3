"""Families of paths."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learners.teaching import chances, favourite, history, shown, taught
from trodden_learners.algorithms.clustering import MEMORY
from trodden_learners.core.space import listed
from trodden_learners.models.families import edit_distances

HOME, TWIN, SIBLING, DISTANT = tuple("ABDE"), tuple("ABDF"), tuple("AGHI"), tuple("WXYZ")
BOTH = pytest.mark.parametrize("name", ["clustering", "clustering+thompson"])
PATHS = st.lists(st.lists(st.sampled_from("abc"), max_size=6).map(tuple), min_size=1, max_size=4)


@cache
def edits(one, other):
    if not one or not other:
        return len(one) + len(other)
    swap = edits(one[1:], other[1:]) + (one[0] != other[0])
    return min(swap, edits(one[1:], other) + 1, edits(one, other[1:]) + 1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(PATHS, PATHS)
def test_edit_distance_against_its_definition(these, those):
    exact = [[edits(one, other) / max(len(one), len(other), 1) for other in those] for one in these]
    assert edit_distances(these, those).tolist() == exact


@BOTH
def test_paths_one_edit_apart_are_one_family(name):
    rates, unrun = {HOME: 0.9, TWIN: 0.7, SIBLING: 0.6, DISTANT: 0.5}, tuple("WXYQ")
    simulation = taught(name, listed([*rates, unrun]), history(rates))
    families = [{tuple(path) for path in family["paths"]} for family in shown(simulation)["families"]]
    assert families == [{HOME, TWIN}, {SIBLING}, {DISTANT, unrun}]
    assert favourite(simulation) == HOME


@BOTH
def test_an_unrun_path_is_judged_by_its_family(name):
    runs, like_bad = history({HOME: 0.9, DISTANT: 0.1}), tuple("WXYQ")
    assert chances(taught(name, listed([like_bad, TWIN]), runs))[TWIN] > 0.7


def test_after_repeated_failures_the_sibling_family_and_later_home_again():
    rates = {HOME: 0.95, TWIN: 0.9, SIBLING: 0.7, DISTANT: 0.8}
    simulation = taught("clustering", listed(rates), history(rates, 200))
    for failures, each in enumerate(history({HOME: 0}, 3)):
        assert favourite(simulation) == HOME, f"{failures} failures are not yet a streak"
        simulation.report(each)
    assert chances(simulation)[SIBLING] == 1
    for each in history({SIBLING: 0.7}, MEMORY):
        simulation.report(each)
    assert favourite(simulation) == HOME


def test_failures_that_are_usual_bench_nothing():
    rates = {HOME: 0.3, SIBLING: 0.1}
    assert favourite(taught("clustering", listed(rates), history(rates, 200) + history({HOME: 0}, 4))) == HOME
