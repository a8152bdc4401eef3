"""Values small enough to work by hand."""

import pytest
from pytest import approx  # noqa: PT013

from tests.plans.building import analyse, branch, chain, nested, step, steps


@pytest.mark.parametrize(
    ("plan", "success"),
    [
        (chain(0.95, 0.92, 0.90), "0.7866"),
        (chain(0.95, 0.92, 0.90, 0.93, 0.91, 0.94, 0.89, 0.92), "0.5124"),
        (chain(*[0.95] * 20), "0.3585"),
        ({"fallback": steps(0.95, 0.95, 0.95)}, "0.999875"),
        ({"sequence": [step("a", 0.95), {"any": steps(0.95, 0.95, 0.95)}, step("b", 0.95)]}, "0.9024"),
        ({"checkpoint": chain(0.9, 0.9), "retries": 1}, "0.9639"),
        ({"all": steps(0.9, 0.8)}, "0.720000"),
        (step("a", 0.5, retries=2), "0.875000"),
        (branch((0.7, step("a", 0.9)), (0.3, step("b", 0.5)), p=0.98), "0.764400"),
        ({"sequence": [step("a", 0.9), {"optional": step("b", 0)}]}, "0.900000"),
    ],
)
def test_chance_of_success(plan, success):
    found = analyse(plan)
    assert f"{found['success']:.{len(success) - 2}f}" == success
    assert (found["interval"], found["within_budget"], found["cost"], found["latency_ms"]) == (None,) * 4
    assert "independent" in found["assumptions"][0]


@pytest.mark.parametrize(
    ("p", "budget", "most"), [(0.98, 0.1, 5), (0.95, 0.1, 2), (0.9, 0.19, 2), (0, 0.1, 0)]
)
def test_the_most_steps_that_a_budget_allows(p, budget, most):
    allowance = analyse(chain(p, p, p), budget=budget)["allowance"]
    assert allowance["max_steps"] == most
    assert allowance["step_success_needed"] ** 3 == approx(1 - budget)
    assert not analyse(chain(*[p] * (most + 1)), budget=budget)["within_budget"]
    assert not most or analyse(chain(*[p] * most), budget=budget)["within_budget"]


def test_budgets_at_the_edges():
    assert analyse(step("a", 0.7), budget=0.3)["within_budget"]
    assert analyse(step("a", 0), budget=1)["allowance"]["max_steps"] is None
    sure = analyse(step("a", 1), budget=0)
    assert (sure["within_budget"], sure["weakest"], sure["advice"]) == (True, None, [])


def test_the_weakest_step_is_the_one_that_matters():
    covered = {"fallback": [step("flaky", 0.2), step("spare", 0.99)]}
    found = analyse({"sequence": [covered, {"optional": step("extra", 0.1)}, step("plain", 0.9)]})
    assert found["weakest"] == "plain"
    assert (found["steps"][-1]["at"], found["steps"][-1]["gain"]) == ("plan.sequence[2]", approx(0.0992))


@pytest.mark.parametrize(
    ("kind", "cost", "latency"),
    [("sequence", 1 + 0.8 * 10, 100 + 0.8 * 300), ("fallback", 3, 160), ("all", 11, 300), ("any", 11, 140)],
)
def test_cost_and_latency(kind, cost, latency):
    found = analyse({kind: [step("a", 0.8, cost=1, latency_ms=100), step("b", 0.5, cost=10, latency_ms=300)]})
    assert (found["cost"], found["latency_ms"]) == approx((cost, latency))


def test_the_slowest_of_two_is_slower_than_either_on_average():
    assert analyse({"all": steps(0.5, 0.5, retries=1, latency_ms=100)})["latency_ms"] == approx(175)


def test_an_unknown_cost_is_not_taken_for_free():
    [warning] = analyse({"sequence": [step("a", 1, cost=2), step("b", 1)]})["warnings"]
    assert "No `cost` is known for 'b'" in warning


def test_checkpoints_shorten_segments_and_rework():
    a, b, c, d = steps(1, 1, 1, 0.5, cost=2)
    plain, saved = analyse({"sequence": [a, b, c, d]}), analyse({"sequence": [a, b, {"checkpoint": c}, d]})
    assert (plain["longest_segment"], plain["rework"]["cost"]) == (["s0", "s1", "s2", "s3"], 8)
    assert (saved["longest_segment"], saved["rework"]["cost"]) == (["s0", "s1"], 2)
    assert analyse(chain(0.9, 0.9))["rework"]["calls"] == approx((0.1 * 1 + 0.09 * 2) / 0.19)


def test_levels_of_degradation():
    core, first, second = step("core", 0.9), {"optional": step("a", 0.8)}, {"optional": step("b", 0.5)}
    assert analyse({"sequence": [core, first, second]})["degradation"] == approx(
        {"full": 0.36, "degraded": 0.45, "minimal": 0.09, "failed": 0.1}
    )
    assert analyse({"sequence": [core, first]})["degradation"]["degraded"] == approx(0.18)


def test_sequential_and_conditional_fragility_add_up_to_the_chance_of_failure():
    plan = {"sequence": [step("a", 0.9), branch((0.5, chain(1, 0.8)), (0.5, step("b", 1)), p=0.9)]}
    kinds = analyse(plan)["fragility"]
    assert kinds["sequential"] == approx({"required_steps": 3, "failure": 0.19})
    assert kinds["conditional"]["failure"] == approx(0.081)
    assert kinds["conditional"]["conditions"] == [{"at": "plan.sequence[1]", "p": 0.9, "branches": [0.8, 1]}]


@pytest.mark.parametrize("kind", ["sequence", "all"])
def test_record_errors_accumulate(kind):
    plan = {kind: [step("s", 1, record_error_rate=rate) for rate in (0.02, 0.03, 0.02, 0.01)]}
    assert round(analyse(plan)["fragility"]["accumulation"]["records_right"], 3) == 0.922


@pytest.mark.parametrize(("amplification", "right"), [(2, 0.8 * 0.95), (0, 0.95), (50, 0)])
def test_a_step_amplifies_or_mends_the_errors_that_it_is_given(amplification, right):
    second = step("b", 1, record_error_rate=0.05, amplification=amplification)
    found = analyse({"sequence": [step("a", 1, record_error_rate=0.1), second]})["fragility"]["accumulation"]
    assert (found["records_right"], found["records_right_if_independent"]) == approx((right, 0.855))


def losses(*nodes):
    lost = analyse({"sequence": list(nodes)})["fragility"]["context"]["lost"]
    return [(loss["constraint"], loss["step"], loss["needed_by"], round(loss["chance"], 6)) for loss in lost]


def test_a_constraint_is_missing_for_every_later_step():
    forgets = step("search", 1, needs=["price", "date"], passes=["date"])
    later = [
        step("rank", 1, needs=["price"], passes=["price", "date"]),
        step("book", 1, needs=["price", "date"]),
    ]
    assert losses(forgets, *later) == [("price", "search", ["rank", "book"], 1)]
    assert losses(*later) == []


def test_a_constraint_may_survive_by_another_way():
    keeps, forgets, needs = step("keeps", 0.8), step("forgets", 1, passes=[]), step("end", 1, needs=["tone"])
    assert losses({"all": [keeps, forgets]}, needs) == []
    assert losses({"fallback": [keeps, forgets]}, needs) == [("tone", "forgets", ["end"], 0.2)]


def test_rounding_does_not_grow_through_nested_retries():
    def wrap(plan):
        return {"all": [{"checkpoint": plan, "retries": 100}, step("side", 0.01, latency_ms=1)]}

    # Each level works under 1% of the time, so the one above tries it dozens of times.
    deep, shallow = (analyse(nested(levels, wrap))["latency_ms"] for levels in (14, 13))
    assert 30 < deep / shallow < 101
