"""The learners that go by context and user."""

import random

import numpy as np
import pytest

from tests.learners.teaching import A, B, C, chances, favourite, history, run, shown, taught
from trodden_learners.core.space import Menu, listed
from trodden_learners.models.features import columns
from trodden_learners.models.linear_model import Example, LinearModel
from trodden_learners.simulation import Simulation

THOROUGH, QUICK, BALANCED = ("thorough",), ("quick",), ("balanced",)
PERSONAS = [
    ({"role": "developer", "difficulty": 0.9}, {THOROUGH: 0.89, QUICK: 0.62, BALANCED: 0.78}),
    ({"role": "marketer", "difficulty": 0.2}, {THOROUGH: 0.71, QUICK: 0.94, BALANCED: 0.85}),
]
CONTEXTUAL = pytest.mark.parametrize("name", ["contextual", "contextual+collaborative"])


@CONTEXTUAL
def test_each_persona_comes_to_get_its_own_best(name):
    simulation, rng = Simulation(name, listed([THOROUGH, QUICK, BALANCED]), fit_every=100), random.Random(0)
    suited = []
    for turn in range(1200):
        context, rates = PERSONAS[turn % 2]
        path = simulation.choose(context=context)
        simulation.report(run(path, rng.random() < rates[path], context=context))
        suited.append(rates[path] == max(rates.values()))
    assert sum(suited[-400::2]) > 160
    assert sum(suited[-399::2]) > 160


def test_contextual_estimates_success_in_the_context():
    runs = [each for context, rates in PERSONAS for each in history(rates, 200, context=context)]
    simulation = taught("contextual", listed([THOROUGH, QUICK, BALANCED]), runs)
    for context, rates in PERSONAS:
        answer = simulation.answer(context=context)
        assert [answer.estimate(at).mean for at in range(3)] == pytest.approx(list(rates.values()), abs=0.02)


@CONTEXTUAL
@pytest.mark.parametrize("scale", [1e-9, 1, 1e300])
def test_finds_the_one_number_that_matters_at_any_scale(name, scale):
    rng, runs = random.Random(0), []
    for turn in range(300):
        size, path = rng.random(), (A, C)[turn % 2]
        noise = {f"noise{key}": rng.random() for key in range(100) if rng.random() < 0.8}
        context = noise | {"size": size * scale, "request": f"id{turn}"}
        runs.append(run(path, (size > 0.5) == (path == A), context=context))
    simulation = taught(name, listed([A, C]), runs)
    assert favourite(simulation, context={"size": 0.9 * scale, "unheard of": "x"}) == A
    assert favourite(simulation, context={"size": 0.1 * scale}) == C
    assert shown(simulation)["paths"][0]["effects"][0]["feature"] == "size is high"


def test_contextual_uses_the_past_success_of_a_user_it_has_never_fitted():
    runs = []
    for number in range(120):
        user, skilled = f"user{number}", number % 2 == 0
        runs += history({B: skilled}, 3, user=user)
        runs += [run(A if number % 4 < 2 else C, skilled == (number % 4 < 2), user=user)]
    simulation = taught("contextual", listed([A, C]), runs)
    simulation.fit_every = 1000
    simulation.answer()
    for each in history({B: 1}, 3, user="able") + history({B: 0}, 3, user="lost"):
        simulation.report(each)
    assert favourite(simulation, user="able") == A
    assert favourite(simulation, user="lost") == C


def test_a_feature_reads_one_context_as_it_read_them_all():
    contexts = [{"size": 1e308, "on": True}, {"size": -3.0, "on": 1.0}, {"size": "big"}, {}, {"size": 0.0}]
    found = list(columns(contexts))
    assert {feature.label for feature, _ in found} == {
        "size is high",
        "size is extreme",
        "size = big",
        "on = True",
    }
    for feature, column in found:
        assert [feature.of(context) for context in contexts] == pytest.approx(column)


def test_one_run_at_a_time_equals_ridge_regression():
    model = LinearModel([Example(A, {"size": float(size)}, size % 2) for size in range(10)], 8)
    later = [Example(C, {"size": float(size)}, float(size > 4)) for size in range(10)]
    before = model.coefficients(Menu([C]))[0]
    for example in later:
        model.update(example)
    inputs = np.array([model.inputs(example.context) for example in later])
    left = np.array([example.reward for example in later]) - 0.5 - inputs @ before
    exact = np.linalg.solve(inputs.T @ inputs + 3 * np.eye(len(before)), inputs.T @ left)
    assert model.coefficients(Menu([C]))[0] - before == pytest.approx(exact)


E, F = ("e",), ("f",)


def two_crowds():
    """Those who do well with A do best with E, and the more who do well with C do best with F."""
    runs = []
    for number in range(24):
        rates = {A: 0.7, C: 0, E: 1, F: 0} if number < 8 else {A: 0, C: 0.7, E: 0, F: 1}
        runs += history(rates, 4, user=f"user{number}")
    return runs + history({A: 0.7, C: 0}, 4, user="ada") + history({A: 0, C: 0.7}, 4, user="bob")


@pytest.mark.parametrize("name", ["collaborative", "contextual+collaborative"])
def test_a_user_is_offered_what_worked_for_their_like(name):
    simulation = taught(name, listed([A, C, E, F]), two_crowds())
    assert favourite(simulation, user="ada") == E
    assert favourite(simulation, user="bob") == F
    assert favourite(simulation, user="newcomer") == F
    assert shown(simulation, user="ada")["user_factors"][0]["user"] == "ada"


def test_a_failure_is_evidence_against():
    simulation = taught("collaborative", listed([A, C, E, F]), two_crowds() + history({E: 0}, 30, user="ada"))
    assert favourite(simulation, user="ada") != E
    factors = simulation.learner.model
    vector = factors.path_vectors[factors.paths[E]]
    failed, succeeded = (factors.vector(simulation.evidence, user) @ vector for user in ("ada", "user0"))
    assert failed < 0.1 * succeeded


def test_a_user_with_only_failures_is_offered_something_else():
    runs = two_crowds() + history({F: 0}, 8, user="cy")
    assert chances(taught("collaborative", listed([A, C, E, F]), runs), user="cy")[F] == 0


def test_a_users_live_vector_agrees_with_implicit():
    simulation = taught("collaborative", listed([A, C, E, F]), two_crowds())
    simulation.answer()
    factors = simulation.learner.model
    for user, row in factors.users.items():
        assert factors.vector(simulation.evidence, user) == pytest.approx(factors.user_vectors[row], abs=1e-5)


def test_collaborative_ranks_untried_paths_by_the_product_of_factors():
    runs = two_crowds() + history({E: 1, F: 0}, 4, user="cy")
    simulation = taught("collaborative", listed([A, C, E, F]), runs)
    own, means = simulation.answer(user="cy").values, simulation.answer().values
    factors = simulation.learner.model
    vector = factors.user_vectors[factors.users["cy"]] - factors.user_vectors.mean(axis=0)
    products = factors.path_vectors[[factors.paths[A], factors.paths[C]]] @ vector
    assert own[0] > own[1]
    assert own[:2] == pytest.approx((means[:2] + products).clip(0, 1), abs=1e-4)
