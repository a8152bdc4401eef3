import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.plans.building import analyse, answer, chain, nested, plans, step, steps

FIGURES = ("success", "within_budget", "calls", "cost", "latency_ms")


def figures_of(plan, budget=None):
    [item] = answer({"plans": {"only": plan}, "budget": budget})["items"]
    return item


def by_kind(items):
    return {item["kind"]: item for item in reversed(items)}


@settings(max_examples=40)
@given(plans(), st.sampled_from([0.01, 0.1, 0.0001]))
def test_every_promise_is_kept_exactly(plan, budget):
    found = analyse(plan, budget=budget, expendable=["s1"])
    for promised in filter(None, [*found["advice"], *found["what_ifs"], found["revised"]]):
        again = figures_of(promised["plan"], budget)
        assert [again[name] for name in FIGURES] == [promised[name] for name in FIGURES]
    gains = [item["gain"] for item in found["advice"]]
    assert gains == pytest.approx(sorted(gains, reverse=True), abs=1e-11)
    assert all(item["success"] > found["success"] for item in found["advice"])
    assert all(item["caveat"] for item in found["what_ifs"])
    if found["revised"]:
        assert found["revised"]["within_budget"]
        assert figures_of(found["revised"]["plan"])["step_count"] == len(found["steps"])
    else:
        assert found["within_budget"] or "No set of changes" in found["warnings"][-1]


def test_work_is_given_up_only_where_the_plan_allows():
    plan = {"sequence": [step("fetch", 0.99), step("enrich", 0.05)]}
    strict = analyse(plan, budget=0.05)
    assert not {"drop", "optional"} & by_kind(strict["advice"]).keys()
    assert "The work of 'enrich' is never done" in by_kind(strict["what_ifs"])["drop"]["caveat"]
    assert strict["revised"] is None
    allowed = analyse(plan, budget=0.05, expendable=["enrich"])
    assert by_kind(allowed["advice"])["drop"]["plan"] == {"sequence": [step("fetch", 0.99)]}
    assert allowed["revised"]["plan"] == {
        "sequence": [step("fetch", 0.99), {"optional": step("enrich", 0.05)}]
    }
    assert "without its work" in allowed["revised"]["changes"][0]["caveat"]


def test_advice_tells_the_uses_of_one_tool_apart():
    retry = by_kind(analyse({"sequence": [step("get", 0.9), step("get", 0.5)]})["advice"])["retry"]
    assert (retry["text"], retry["at"]) == ("Give 'get' (use 2) 1 retry.", "plan.sequence[1]")


def test_a_misspelt_expendable_step_is_pointed_out():
    assert "'s9', which the plan does not have" in analyse(chain(0.9), expendable=["s9"])["warnings"][0]


def test_merging_and_running_side_by_side_say_what_they_rest_on():
    found = analyse(chain(0.9, 0.8, latency_ms=100))
    merge, parallel = (by_kind(found["what_ifs"])[kind] for kind in ("merge", "parallel"))
    assert merge["plan"] == {"sequence": [step("s0+s1", 0.8, latency_ms=200)]}
    assert (parallel["gain"], parallel["latency_ms"]) == (0, pytest.approx(100))
    retry, twice = (by_kind(found["advice"])[kind] for kind in ("retry", "redundancy"))
    assert twice["gain"] == retry["gain"] == pytest.approx(0.144)
    assert twice["latency_ms"] < retry["latency_ms"]


def test_of_single_changes_that_suffice_the_cheapest_is_taken():
    plan = {"sequence": [step("dear", 0.99, cost=100), step("flaky", 0.6, cost=1)]}
    revised = analyse(plan, budget=0.1, expendable=["flaky"])["revised"]
    assert [change["text"] for change in revised["changes"]] == ["Give 'flaky' 2 retries."]
    assert revised["success"] == pytest.approx(0.99 * (1 - 0.4**3))


def test_a_checkpoint_leaves_out_what_is_dear_to_repeat():
    plan = {"sequence": [step("dear", 0.99, cost=100), *steps(0.85, 0.85, cost=1), step("last", 1, cost=1)]}
    [change] = analyse(plan, budget=0.1)["revised"]["changes"]
    assert (change["kind"], change["steps"]) == ("checkpoint", ["s0", "s1"])


@pytest.mark.parametrize(("length", "most_changes"), [(8, 1), (20, 2), (100, 17), (500, 250)])
def test_long_chains_are_brought_within_budget_by_few_changes(length, most_changes):
    revised = analyse(chain(*[0.95] * length), budget=0.1)["revised"]
    assert len(revised["changes"]) <= most_changes
    assert figures_of(revised["plan"])["success"] == revised["success"] >= 0.9


def test_advice_stays_within_the_limits_of_a_plan():
    for plan in (nested(64), chain(*[0.999] * 999)):
        found = analyse(plan, budget=0.05)
        for promised in [*found["advice"], found["revised"]]:
            assert figures_of(promised["plan"])["success"] == promised["success"]
