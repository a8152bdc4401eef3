"""When alerts open and end, and that every page agrees with them."""

import random
import re

import pytest

from benchmarks.alerts import calls_to_catch, false_alerts
from tests.production.fleet import metric
from tests.support.api import A, B, ok, problem, running, runs
from tests.support.pages import submit, visit, words
from tests.support.servers import wait_for
from trodden.alerts import keeper


@pytest.fixture(autouse=True)
def _patient_readers(monkeypatch):
    monkeypatch.setattr(keeper, "PATIENCE_SECONDS", 60)


def alerts(api, state="open", **filters):
    return api.items("/v1/alerts", state=state, **filters)


def kinds(api):
    return sorted(alert["kind"] for alert in alerts(api))


def outage(task="t", path=A, **fields):
    return runs(path, 100, task=task, **fields) + runs(path, 0, 8, task=task, failed_step=0, **fields)


def row_of(api, url, name):
    return next(row for row in visit(api, url).text.split("<tr")[1:] if f"<bdi>{name}</bdi>" in row)


def test_a_dead_tool_stays_in_sight_after_the_learner_has_left_it(sqlite_url):
    rng = random.Random(1)

    def play(served, rounds, **rates):
        for _ in range(rounds):
            answer = served.recommend()
            worked = rng.random() < rates[answer["path"][0]]
            failure = (
                {}
                if worked
                else {
                    "failed_step": 0,
                    "user": "someone",
                    "steps": [{"name": answer["path"][0], "error": "secret"}],
                }
            )
            served.report({"decision_id": answer["decision_id"], "success": worked, **failure})

    with running(sqlite_url) as served:
        served.put_task(stages=[["api", "scrape"], ["render"]])
        play(served, 300, api=0.99, scrape=0.8)
        assert (alerts(served), served.get("/v1/tasks/t")["leader"]["path"]) == ([], ["api", "render"])
        play(served, 150, api=0, scrape=0.8)
        (alert,) = alerts(served)
        assert (alert["kind"], alert["task"], alert["step"]) == ("failing_step", "t", "api")
        assert not re.search("someone|secret", str(alert))
    with running(sqlite_url) as served:
        assert alerts(served) == [alert]
        assert served.path(["api", "render"])["k"] > 0.5
        assert served.get("/v1/tasks/t")["leader"]["path"] == ["scrape", "render"]
        assert "Failing step t api failed" in words(visit(served, "/"))
        for url in ("/tasks/t/steps", "/tools"):
            assert re.search('failing.*class="interval poor"', row_of(served, url, "api"), re.DOTALL)
            assert "failing" not in row_of(served, url, "render")
        everywhere = next(tool for tool in served.items("/v1/steps") if tool["step"] == "api")
        assert everywhere["success"] == served.steps()["api"]["success"]
        assert everywhere["success"]["mean"] < 0.65
        assert metric(served, "trodden_open_alerts", kind="failing_step") == 1
        served.report(runs(["api", "render"], 5))
        assert alerts(served) == [alert]
        served.report(runs(["api", "render"], 15))
        assert [(each["id"], each["resolution"]) for each in alerts(served, "resolved")] == [
            (alert["id"], "recovered")
        ]
        assert metric(served, "trodden_open_alerts") == 0


def test_an_alert_outlasts_a_record_that_the_outage_has_worn_down(api):
    api.report(outage())
    opened = alerts(api)
    api.report([run | {"failed_step": None if run["success"] else 0} for run in runs(A, 200, 1800)])
    assert not api.path(A)["degraded"]
    assert alerts(api) == opened
    assert "fetch parse failing" in words(visit(api, "/"))


def test_an_outage_that_has_ended_raises_no_second_alert_but_a_new_one_does(stored):
    stored.report(runs(A, 500) + outage())
    assert kinds(stored) == ["failing_step"]
    stored.report(runs(A, 20))
    assert kinds(stored) == []
    stored.report(runs(A, 0, 1, failed_step=0))
    assert kinds(stored) == []
    stored.report(runs(A, 0, 5, failed_step=0))
    assert [alert["state"] for alert in stored.items("/v1/alerts")] == ["open", "resolved"]


def test_retracted_failures_end_an_alert(api):
    ids = api.report(outage())["ids"]
    assert kinds(api) == ["failing_step"]
    for id in ids[-8:]:
        ok(api.http.delete(f"/v1/tasks/t/outcomes/{id}"))
    assert kinds(api) == []


def test_failures_that_name_no_step_raise_an_alert_on_the_path_and_on_its_lock(api):
    api.report(runs(A, 100))
    api.lock(A)
    api.report(runs(A, 0, 8))
    assert [(a["kind"], a["step"], a["path"]) for a in alerts(api)] == [
        ("degraded_lock", None, A),
        ("failing_path", None, A),
    ]
    ok(api.http.delete("/v1/tasks/t/lock"))
    assert kinds(api) == ["failing_path"]


def test_a_fallback_that_breaks_is_degraded_and_raises_an_alert(api):
    api.report(runs(A, 200, 200) + runs(B, 100, tried=[A]) + runs(B, 0, 10, tried=[A], failed_step=0))
    (alert,) = alerts(api)
    assert (alert["step"], "in later attempts" in alert["text"]) == ("browser", True)
    assert (api.path(B)["degraded"], api.steps()["browser"]["degraded"]) == (True, True)
    assert api.recommend(tried=[A], attempts=2, candidates=[B], learner="ucb")["success"]["mean"] < 0.1
    assert "slumped to 5% in later attempts" in words(visit(api, "/tasks/t"))
    api.report(runs(B, 20))
    assert alerts(api) == []


def test_calls_that_fail_together_in_one_run_are_no_outage(api):
    steps = [{"name": "fetch", "success": False}] * 12
    api.report([*runs(A, 200), {"task": "t", "path": ["fetch"] * 12, "success": False, "steps": steps}])
    assert alerts(api) == []


def test_one_tool_down_in_many_tasks_is_one_incident_which_a_block_ends(stored):
    stored.report([run for task in "abc" for run in runs(B, 3, task=task) + outage(task)])
    found = alerts(stored)
    assert (len(found), len({alert["incident"] for alert in found})) == (3, 1)
    assert [alert["task"] for alert in alerts(stored, task="b")] == ["b"]
    page = words(visit(stored, "/"))
    assert (page.count("Failing step"), "Also in 2 other tasks" in page) == (1, True)
    assert "failing in 3 tasks" in words(visit(stored, "/tools"))
    ok(stored.http.put("/v1/blocks/fetch"))
    assert [alert["resolution"] for alert in stored.items("/v1/alerts")] == ["blocked"] * 3
    ok(stored.http.delete("/v1/blocks/fetch"))
    assert alerts(stored) == []
    ok(stored.http.delete("/v1/tasks/a"))
    assert words(visit(stored, "/alerts")).count("blocked just now") == 2


def test_a_dismissed_alert_is_audited_and_stays_quiet_until_its_cause_comes_back(stored):
    stored.report(runs(A, 500) + outage())
    (alert,) = alerts(stored)
    for _ in range(2):
        answer = ok(stored.http.post(f"/v1/alerts/{alert['id']}/dismiss", json={"reason": "known"}))
        assert (answer["state"], answer["resolution"]) == ("resolved", "dismissed")
    (entry,) = stored.items("/v1/tasks/t/audit")
    assert (entry["action"], entry["reason"], entry["detail"]["step"]) == (
        "alert.dismissed",
        "known",
        "fetch",
    )
    assert "Alert dismissed" in words(visit(stored, "/audit"))
    stored.report(runs(A, 0, 30, failed_step=0))
    assert alerts(stored) == []
    stored.report(runs(A, 20))
    assert alerts(stored) == []
    stored.report(runs(A, 0, 10, failed_step=0))
    assert kinds(stored) == ["failing_step"]
    problem(stored.http.post("/v1/alerts/none/dismiss"), 404, "no such alert")
    problem(stored.http.get("/v1/alerts?state=shut"), 422, "state")
    problem(stored.http.get("/v1/alerts?task=none"), 404)


def test_to_dismiss_a_slump_is_not_to_dismiss_a_death(api):
    api.report(runs(A, 300) + runs(A, 30, 30))
    ok(api.http.post(f"/v1/alerts/{alerts(api)[0]['id']}/dismiss"))
    api.report(runs(A, 30, 30))
    assert alerts(api) == []
    api.report(runs(A, 0, 30))
    assert kinds(api) == ["failing_path"]


def test_a_page_dismisses_an_incident_in_its_own_task_or_in_all(api):
    api.report([run for task in "abc" for run in outage(task)])
    incident = re.search(r'name="incident" value="(\w+)"', visit(api, "/tasks/a").text)[1]
    submit(api, "/alerts", incident=incident, task="a")
    assert sorted(alert["task"] for alert in alerts(api)) == ["b", "c"]
    assert "Nothing needs attention" in words(submit(api, "/alerts", incident=incident))


def test_tasks_that_are_not_in_memory_are_judged_too(sqlite_url):
    with running(sqlite_url) as served:
        served.report(runs(A, 100) + runs(A, 100, task="calm"))
    with running(sqlite_url) as served:
        served.report(runs(A, 0, 8, failed_step=0) + runs(A, 1, task="calm"))
        wait_for(lambda: metric(served, "trodden_open_alerts") == 1)
        assert "calm" not in served.service.tasks.tasks
    with running(sqlite_url) as served:
        ok(served.http.put("/v1/blocks/fetch"))
        assert kinds(served) == ["no_eligible_path"]
        ok(served.http.delete("/v1/blocks/fetch"))
        assert kinds(served) == []


def test_a_missed_goal_is_an_alert_until_it_is_met(api):
    api.put_task(goal={"max_cost": 1})
    api.report(runs(A, 50, cost=2))
    assert [alert["text"] for alert in alerts(api)] == [
        "Goal missed in 't': over 50 jobs, the mean cost was 2."
    ]
    api.report(runs(A, 100, cost=0.1))
    assert alerts(api) == []


def test_losing_to_the_baseline_is_an_alert_while_there_is_one(api):
    api.put_task(paths=[A], baseline={"paths": [A], "share": 0.5})
    answers = [api.recommend() for _ in range(80)]
    api.report(
        [{"decision_id": each["decision_id"], "success": each["mode"] == "baseline"} for each in answers]
    )
    (alert,) = alerts(api)
    assert (alert["kind"], "points less often" in alert["text"]) == ("losing_to_baseline", True)
    api.put_task(baseline=None)
    assert alerts(api) == []


def test_outcomes_that_never_come_or_stop_coming_are_missed(api, monkeypatch):
    api.put_task(paths=[A])
    pending = [api.recommend()["decision_id"] for _ in range(40)]
    assert [(alert["kind"], alert["path"]) for alert in alerts(api)] == [("missing_outcomes", A)]
    api.report([{"decision_id": id, "success": True} for id in pending])
    assert alerts(api) == []
    monkeypatch.setattr(keeper, "SILENT_RECOMMENDATIONS", 10)
    for _ in range(10):
        api.recommend()
    assert alerts(api) == []
    monkeypatch.setattr(keeper, "SILENT_SECONDS", 0)
    last = api.recommend()["decision_id"]
    assert "no outcome has come back for 11 recommendations" in alerts(api)[0]["text"]
    api.report({"decision_id": last, "success": True})
    assert alerts(api) == []


@pytest.mark.parametrize(
    ("accept", "given", "ending"),
    [
        ("*/*", "text/plain; version=0.0.4", "0.0\n"),
        ("application/openmetrics-text;version=1.0.0", "application/openmetrics-text", "# EOF\n"),
    ],
)
def test_metrics_come_in_the_format_that_is_asked_for(api, accept, given, ending):
    response = api.http.get("/metrics", headers={"Accept": accept})
    assert response.headers["content-type"].startswith(given)
    assert 'trodden_open_alerts{kind="goal_missed"} 0.0' in response.text
    assert response.text.endswith(ending)


def test_both_errors_on_a_small_sample_of_the_benchmark():
    rng = random.Random(0)
    assert false_alerts(0.9, 20_000, rng) <= 1
    assert max(calls_to_catch(0.95, 100, rng) for _ in range(50)) <= 10
