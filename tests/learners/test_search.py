"""The learners that find paths which were never run."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.learners.teaching import MILLION, chances, favourite, history, run, shown, taught
from trodden_learners.algorithms.bayes_opt import BayesOptParams, acquire
from trodden_learners.core.learner import Question
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.models.gaussian_process import PathProcess, run_variance
from trodden_learners.models.variation import Variation

SEARCHERS = ["mcts", "genetic", "mcts+q_learning"]


def played(path, rates, rng):
    failed_at = next((at for at, step in enumerate(path) if rng.random() >= rates[step]), None)
    return run(path, failed_at is None, failed_at=failed_at)


@pytest.mark.parametrize("name", [*SEARCHERS, "bayes_opt"])
def test_finds_the_best_of_a_million_though_it_was_never_run(name):
    space, rng, sampler = PathSpace.of_stages(MILLION), random.Random(0), np.random.default_rng(0)
    best = tuple(rng.choice(stage) for stage in MILLION)
    rates = {step: 1.0 if step in best else 0.8 for stage in MILLION for step in stage}
    runs = [played(space.automaton.sample(sampler), rates, rng) for _ in range(3000)]
    simulation = taught(name, space, runs)
    found = favourite(simulation)
    assert found not in simulation.evidence.paths
    assert len(set(found) & set(best)) >= 5


@pytest.mark.parametrize("name", SEARCHERS)
def test_finds_a_best_path_whose_first_step_looks_worse(name):
    traps, rng = [("easy", f"trap{number}") for number in range(8)], random.Random(0)
    rates = {"easy": 0.99, "hard": 0.8, "sure": 0.99} | {trap: 0.5 for _, trap in traps}
    # The best path's steps are known only from other paths.
    runs = [played(path, rates, rng) for path in [*traps, ("hard", "trap0"), ("sure",)] * 100]
    simulation = taught(name, listed([*traps, ("hard", "trap0"), ("hard", "sure")]), runs)
    assert favourite(simulation) == ("hard", "sure")


@pytest.mark.parametrize("name", SEARCHERS)
@pytest.mark.parametrize("more_stages", [0, 12])
def test_joins_good_steps_that_were_run_only_beside_bad_ones(name, more_stages):
    """The further stages hold tools that always work, and make the space too large to search whole."""
    stages = [[f"{tool}{stage}" for tool in "pq"] for stage in range(more_stages)]
    rng = random.Random(0)

    def runs(start, success, count, **fields):
        return [run((*start, *map(rng.choice, stages)), success, **fields) for _ in range(count)]

    past = runs("ax", False, 60, failed_at=1) + runs("by", True, 30) + runs("by", False, 30, failed_at=0)
    space = PathSpace.of_stages([["a", "b"], ["x", "y"], *stages])
    found = chances(taught(name, space, past))
    assert sum(chance for path, chance in found.items() if path[:2] == ("a", "y")) == pytest.approx(1)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([*"abcd", None]), min_size=1, max_size=3), min_size=1, max_size=3),
    st.integers(0, 1000),
)
def test_a_tree_search_of_a_small_space_is_as_good_as_comparing_every_path(stages, seed):
    space, rng, sampler = PathSpace.of_stages(stages), random.Random(seed), np.random.default_rng(seed)
    rates = {step: rng.random() for step in "abcd"}
    runs = [played(space.automaton.sample(sampler), rates, rng) for _ in range(30)]
    searched, compared = (taught(name, space, runs, optimism=0).answer() for name in ("mcts", "genetic"))
    assert len(compared.menu) == space.size
    assert searched.chances.dot(searched.values) == pytest.approx(compared.values.max())


@pytest.mark.parametrize(("tools", "method"), [(48, "comparing every allowed path"), (49, "breeding")])
def test_genetic_says_whether_it_bred(tools, method):
    answer = taught("genetic", listed((f"tool{number}",) for number in range(tools)), []).answer()
    assert answer.reason(int(answer.chances.argmax())).startswith(method)


def test_the_best_first_move_is_the_most_visited():
    paths = [(first, second) for first in "abc" for second in "xyz"]
    simulation = taught("mcts", listed(paths), history({path: 0.9 if "b" in path else 0.3 for path in paths}))
    first, second, _ = shown(simulation)["first_moves"]
    assert first["step"] == "b"
    assert first["visits"] > 3 * second["visits"]


@pytest.mark.parametrize("tools", [1, 12])
def test_genetic_drops_an_optional_step_that_only_adds_risk(tools):
    fetchers, parsers, stores = ([f"{kind}{number}" for number in range(tools)] for kind in "fps")
    cleaners, rng = [f"clean{number}" for number in range(20)], random.Random(0)
    rates = dict.fromkeys(fetchers + parsers + stores, 0.98) | dict.fromkeys(cleaners, 0.6)
    runs = [
        played(tuple(map(rng.choice, (fetchers, cleaners, parsers, stores))), rates, rng) for _ in range(1500)
    ]
    space = PathSpace.of_stages([fetchers, [*cleaners, None], parsers, stores])
    assert len(favourite(taught("genetic", space, runs))) == 3


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([*"abcd", None]), min_size=1, max_size=3), min_size=1, max_size=5),
    st.integers(0, 3),
    st.integers(0, 1000),
)
def test_children_are_always_allowed_paths(stages, carried, seed):
    whole, rng = PathSpace.of_stages(stages), np.random.default_rng(seed)
    done = whole.automaton.sample(rng)[:carried]
    space = whole.narrow(done)
    variation = Variation(Question(space, done, seed=seed))
    for _ in range(10):
        child = variation.crossed(space.automaton.sample(rng), space.automaton.sample(rng))
        assert child in space
        assert variation.mutated(child, 0.5) in space


def test_mutation_swaps_drops_and_adds():
    space = PathSpace.of_stages([["a", "b"], ["c", None], ["d"], ["e", None]])
    variation = Variation(Question(space))
    mutants = [variation.mutated(("a", "c", "d"), 0.05) for _ in range(3000)]
    assert {("b", "c", "d"), ("a", "d"), ("a", "c", "d", "e")} <= set(mutants)
    assert mutants.count(("a", "c", "d")) / 3000 > 0.95**3


@pytest.mark.parametrize("acquisition", ["ei", "ucb", "pi"])
def test_bayes_opt_tries_what_resembles_good_paths_first(acquisition):
    rates = {("a", "b", "c"): 0.9, ("a", "b", "d"): 0.85, ("x", "y", "c"): 0.1, ("x", "y", "d"): 0.15}
    like_good, like_bad = ("a", "b", "e"), ("x", "y", "e")
    simulation = taught(
        "bayes_opt", listed([like_bad, like_good]), history(rates, 20), acquisition=acquisition
    )
    assert chances(simulation)[like_good] == 1


def test_acquisitions_against_scipy():
    values, deviations = np.array([0.8, 0.6]), np.array([0.01, 0.2])
    gain = stats.norm(0.6, 0.2).expect(lambda value: value - 0.85, lb=0.85)
    expected = {"ei": gain, "pi": stats.norm.sf(0.85, 0.6, 0.2), "ucb": 1.0}
    for acquisition, score in expected.items():
        assert acquire(BayesOptParams(acquisition=acquisition, xi=0.05), values, deviations)[
            1
        ] == pytest.approx(score)


def test_predictions_are_those_of_scikit_learn():
    process = PathProcess(
        [(("a", "b"), 50, 45.0), (("a", "c"), 4, 1.0), (("d", "c"), 20, 3.0), (("d", "b", "a"), 9, 5.0)]
    )
    targets = process.rewards / process.runs - process.centre
    fitted = process.regress(targets, run_variance(process.runs, process.rewards) / process.runs)
    mean, deviation = fitted.predict(process.place([("d", "b")])[0], return_std=True)
    means, variances = process.predict([("d", "b"), ("a", "b"), ("a", "c")])
    assert (means[0] - process.centre, variances[0]) == pytest.approx((mean[0], deviation[0] ** 2))
    assert variances[1] < variances[2] / 4, "a path run more often is known better"
