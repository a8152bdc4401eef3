import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from tests.support.api import A, B, C, runs
from tests.support.browser import PHONE, press, scrolls_sideways, serving
from tests.support.jobs import report_jobs
from tests.support.pages import submit, visit, words
from tests.support.servers import trodden
from trodden.tasks.frontier import Frontier, Plan
from trodden_learners.core.goal import Goal
from trodden_learners.core.intervals import Estimate

pytest_plugins = ["tests.support.browser"]
SETTINGS = "/tasks/t/settings"


def report_models(api):
    """A is cheap and weak, B dear and strong, and C a bargain but slow."""
    api.report(runs(A, 700, 300, cost=1, latency_ms=500) + runs(B, 950, 50, cost=11, latency_ms=900))
    api.report(runs(C, 900, 100, cost=2, latency_ms=5000))


def review(api, attempts="", **goal):
    return submit(api, SETTINGS, attempts=attempts, **{f"goal.{part}": text for part, text in goal.items()})


def drawn(page, pattern):
    return [tuple(map(float, found)) for found in re.findall(pattern, page.text)]


def test_a_goal_is_judged_before_it_is_saved(api):
    report_models(api)
    for goal, said in [
        ({"min_success": "80%"}, r"Looks reachable, at a cost of about 1.5 a job\. .* between 1.4 and 1.6\."),
        (
            {"min_success": "90", "max_p95_ms": "2 s"},
            r"about 8.7 a job.* 76% . browser parse 19% . fetch parse 5% ",
        ),
        ({"min_success": "0.945"}, r"Probably reachable, at a cost of about 10 a job\. It is not sure"),
        ({"min_success": "95.5%"}, r"Not reached by any mix so far\. .* More runs may yet show"),
        ({"min_success": "99%", "max_cost": "2"}, r"out of reach\. The most .* is 90% .*, for 2 a job"),
        ({"max_p95_ms": "100ms"}, r"out of reach\. No mix of paths keeps within its limits"),
        ({"max_cost": "1.5"}, r"The best that keeps the mean cost within 1.5\..* 80% of jobs can succeed"),
    ]:
        assert re.search(said, words(review(api, **goal))), goal
    assert api.get("/v1/tasks/t")["goal"] is None


def test_only_paths_that_may_be_given_count_and_unknowns_are_named(api):
    api.put_task(paths=[A, B, C])
    assert "Too early to tell" in words(review(api, min_success="90%"))
    api.report(runs(A, 50, 50) + runs(B, 100))
    page = words(review(api, min_success="90%", max_p95_ms="1 min"))
    assert re.search(
        r"Probably reachable\. .*No run has told its cost\. The latency of 2 paths is not known", page
    )
    submit(api, "/tools", step="browser")
    assert re.search(
        "Not reached .* is 50% .* 1 allowed path with no run", words(review(api, min_success="90%"))
    )


def test_later_attempts_bring_a_goal_within_reach_and_add_up_their_time(api):
    api.report(runs(A, 600, 400, cost=1, latency_ms=600) + runs(B, 800, 200, cost=10, latency_ms=600))
    unseen = words(review(api, "2", min_success="90%"))
    assert ("Probably reachable" in unseen, "which is hopeful" in unseen) == (True, True)
    api.report(runs(B, 200, 200, tried=[A], cost=10) + runs(A, 0, 200, tried=[B], cost=1))
    # A and then B gives 80% for 5, so three jobs in four need the second attempt.
    assert re.search(
        "about 4 a job.* 75% . fetch parse then . browser", words(review(api, "2", min_success="75%"))
    )
    # Only an eighth of the jobs may have it, since it makes 40% of them slow.
    limited = words(review(api, "2", min_success="75%", max_p95_ms="1 s"))
    assert re.search("about 7.1 a job.* 1[23]% . fetch parse then . browser", limited)
    assert "out of reach" in words(review(api, "2", min_success="90%"))


@pytest.mark.parametrize(
    ("part", "text"),
    [("min_success", text) for text in ("120", "0", "most", "9 s", "nan")]
    + [("max_p95_ms", text) for text in ("2", "-1 s", "1e30 s", "2 weeks")]
    + [("max_cost", "-1")],
)
def test_a_bad_goal_is_refused_at_its_field(api, part, text):
    api.put_task()
    page = review(api, **{part: text})
    assert page.status_code == 422
    assert re.search(rf'name="goal.{part}"[^>]*aria-invalid', page.text)


def test_the_pages_say_whether_the_goal_is_met(api):
    api.put_task(goal={"min_success": 0.9, "max_p95_ms": 2000})
    assert "Status No jobs yet" in words(visit(api, "/tasks/t"))
    api.report(runs(A, 89, 11, cost=2, latency_ms=800))
    page = words(visit(api, "/tasks/t"))
    assert "Met over the last 100 jobs, allowing for chance Success 89.0% at least 90% p95 800 ms" in page
    assert "missed" not in words(visit(api, "/"))
    api.report(runs(A, 100, cost=4, latency_ms=3000))
    page = words(visit(api, "/tasks/t"))
    assert (
        "Missed over the last 200 jobs Success 94.5% at least 90% p95 3.0 s at most 2 s Mean cost 3" in page
    )
    assert "Looks out of reach" in page
    assert re.search("Goal missed t Over 200 jobs, p95 was 3,000 ms.* goal missed", words(visit(api, "/")))


def test_a_goal_that_the_latest_jobs_meet_is_not_called_out_of_reach(api):
    api.report(runs(A, 0, 2000, cost=1) + runs(A, 500, cost=1))
    api.put_task(goal={"min_success": 0.9})
    page = words(visit(api, "/tasks/t"))
    assert ("Status Met" in page, "do better than" in page, "out of reach" in page) == (True, True, False)


def test_the_chart_places_paths_and_the_frontier(api):
    report_models(api)
    page = visit(api, "/tasks/t")
    a, c, b = sorted(drawn(page, r'<svg x="([\d.]+)%" y="([\d.]+)%">'))
    assert (c[0] / a[0], b[0] / a[0]) == pytest.approx((2, 11), rel=0.01)
    assert (a[1], c[1], b[1]) == pytest.approx((75, 25, 12.5), abs=0.2)
    assert all(f"{x:g} {y:g}L" in page.text for x, y in (a, b, c))
    assert drawn(page, r'class="now" x="([\d.]+)%" y="([\d.]+)%"')[0][0] == c[0]
    api.put_task(goal={"max_p95_ms": 2000})
    page = visit(api, "/tasks/t")
    assert (f"{c[0]:g} {c[1]:g}L" in page.text, page.text.count(' slow">')) == (False, 2)


@pytest.mark.parametrize(
    "costs", [(0, 0), (0, 3), (1e-12, 1e12), (5, 5), (None, 2), (None, None), (1e-300, 1)]
)
def test_the_page_stands_whatever_things_cost(api, costs):
    api.report(runs(A, 0, 3, cost=costs[0]) + runs(B, 3, cost=costs[1]))
    for goal in (None, {"min_success": 1, "max_cost": 1e-9, "max_p95_ms": 1}, {"max_cost": 1e12}):
        api.put_task(goal=goal, attempts=10)
        assert not re.search(r"\b(nan|inf)\b", visit(api, "/tasks/t").text)


def test_a_goal_is_set_in_a_browser_and_audited_and_exported(site, page, tmp_path):
    report_jobs(site)
    page.set_viewport_size(PHONE)
    page.goto(SETTINGS)
    page.get_by_label("Success of at least").fill("85%")
    page.get_by_label("95% of jobs done within").fill("1.5 seconds")
    page.get_by_label("Expected costs").fill('{"llm": 10}')
    press(page, "Review and save")
    page.get_by_label("Success of at least").fill("80%")
    press(page, "Save with this goal")
    assert "success at 80% or more and p95 within 1.5 s" in page.inner_text("#review")
    assert (site.get("/v1/tasks/t")["goal"], scrolls_sideways(page)) == (None, False)
    press(page, "Save with this goal")
    saved = {"goal": {"min_success": 0.8, "max_p95_ms": 1500}, "expected_costs": {"llm": 10}}
    assert saved.items() <= site.get("/v1/tasks/t").items()
    assert page.get_by_label("95% of jobs done within").input_value() == "1.5 s"
    page.goto("/tasks/t")
    assert not scrolls_sideways(page)

    changed = site.items("/v1/tasks/t/audit")[0]["detail"]
    assert {name: change["to"] for name, change in changed.items()} == saved
    assert re.search('goal null → {"min_success":0.8', words(visit(site, "/tasks/t/audit")))
    with serving(f"sqlite:///{tmp_path}/other.db") as other:
        trodden("import", "-", "--url", other.url, input=site.http.get("/v1/export").text)
        assert saved.items() <= other.get("/v1/tasks/t").items()


def test_editing_one_part_keeps_the_others_and_clearing_all_needs_no_review(api):
    api.put_task(goal={"min_success": 0.9, "max_cost": 2})
    reviewed = re.search(r'name="reviewed" value="(\w+)"', review(api, max_cost="3").text)[1]
    submit(api, SETTINGS, reviewed=reviewed, attempts="", **{"goal.max_cost": "3"})
    assert api.get("/v1/tasks/t")["goal"] == {"min_success": 0.9, "max_cost": 3}
    review(api, min_success="", max_cost="")
    assert api.get("/v1/tasks/t")["goal"] is None


HUNDREDTHS = st.integers(0, 100).map(lambda n: n / 100)
SLOW = st.sampled_from([0, 0.02, 0.05, 0.3, 1])


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(HUNDREDTHS, HUNDREDTHS, SLOW), min_size=1, max_size=7), HUNDREDTHS, HUNDREDTHS)
def test_the_cheapest_mix_is_that_of_a_linear_program(options, least, most):
    plans = [Plan((), Estimate(chance, 0, 1), cost, slow, np.ones(1)) for chance, cost, slow in options]
    mix = Frontier(plans, lambda success: success.mean).meeting(Goal(least, 1, most))
    chances, costs, slows = np.array(options, float).T
    best = linprog(costs, [-chances, costs, slows], [-least, most, 0.05], [np.ones(len(plans))], [1])
    assert (mix is not None) == best.success
    if mix is not None:
        shares = np.array([mix.shares.get(at, 0) for at in range(len(plans))])
        assert (mix.cost, shares @ costs, shares.sum()) == pytest.approx((best.fun, best.fun, 1), abs=1e-7)
        assert shares @ chances >= least - 1e-7
        assert shares @ slows <= 0.05 + 1e-7
