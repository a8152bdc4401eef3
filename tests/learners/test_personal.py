"""The learners that go by context and user."""

import random

import numpy as np
import pytest

from tests.learners.teaching import A, B, C, chances, favourite, history, run, shown, taught
from trodden_learners.core.space import Menu, listed
from trodden_learners.features.window import Feature
from trodden_learners.models import linear_model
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


@pytest.mark.parametrize("max_weights", [384, 7])
@pytest.mark.parametrize("fitted", [20, 40])
def test_the_hybrid_model_equals_one_ridge_regression_over_all_weights(monkeypatch, max_weights, fitted):
    monkeypatch.setattr(linear_model, "MAX_SHARED_WEIGHTS", max_weights)
    rng, steps, column = np.random.default_rng(0), "abxy", ("rank", "size", "")
    menu = Menu([("a", "x"), ("a", "y"), ("b", "x"), ("b", "y"), ("a", "b"), ("x", "y")])
    paths = [menu.paths[turn % (4 if turn < 20 else 5)] for turn in range(40)]
    sizes, rewards = rng.uniform(-1, 1, 40), rng.random(40)
    examples = [Example(*pair) for pair in zip(paths, rewards, strict=True)]
    model = LinearModel(examples[:fitted], [Feature(column, np.arange(fitted), sizes[:fitted])], 8)
    inputs = np.array([model.inputs({column: size}) for size in sizes])
    for part in (slice(fitted, fitted + 1), slice(fitted + 1, 40)) if fitted < 40 else ():
        model.update(paths[part], inputs[part], rewards[part])
    per_step = 2 if max_weights > 7 else 1

    def row(path, given):
        by_step = np.kron([step in path for step in steps], given[:per_step])
        return np.concatenate([given, by_step, np.kron([path == each for each in menu.paths], given)])

    design = np.array([row(*pair) for pair in zip(paths, inputs, strict=True)])
    covariance = np.linalg.inv(design.T @ design + np.diag([4] * 2 + [12] * 4 * per_step + [3] * 12))
    question = model.inputs({column: 0.4})
    asked = np.array([row(path, question) for path in menu.paths])
    means, deviations = model.predict(menu, question)
    assert means == pytest.approx(0.5 + asked @ covariance @ design.T @ (rewards - 0.5))
    assert deviations**2 == pytest.approx(0.2 * np.diag(asked @ covariance @ asked.T))
    assert [0.5 + model.coefficients(path) @ question for path in menu.paths] == pytest.approx(means)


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


def test_contextual_is_surer_of_an_untried_path_whose_steps_it_knows_better():
    known, barely_known = ("a", "x"), ("b", "y")
    runs = history({("a", "p"): 0.5, ("a", "q"): 0.5, ("p", "x"): 0.5, ("q", "x"): 0.5}, 100)
    runs += history({("b", "r"): 0.5, ("b", "s"): 0.5, ("r", "y"): 0.5, ("s", "y"): 0.5}, 2)
    answer = taught("contextual", listed([known, barely_known]), runs).answer()
    assert answer.values == pytest.approx([0.5, 0.5], abs=0.01)
    assert answer.chances.tolist() == [0, 1]
