"""Evaluation as a route, a command and a page."""

import json
import random

import pytest
from playwright.sync_api import expect
from sqlalchemy import NullPool, create_engine, select

from tests.support.api import A, B, ok, problem, runs
from tests.support.browser import PHONE, press, scrolls_sideways
from tests.support.servers import trodden, wait_for
from trodden.evaluation import jobs
from trodden.storage.tables import evaluations, tasks

pytest_plugins = ["tests.support.browser"]

EVALUATE = "/v1/tasks/t/evaluate"


def logged_elsewhere():
    log = runs(A, 72, 8, probability=0.5, cost=1.0) + runs(B, 24, 56, probability=0.5, cost=2.0)
    return runs(B, 1) + random.Random(0).sample(log, len(log))


def test_its_own_decisions_are_evaluated_and_lost_outcomes_are_warned_of(stored):
    stored.put_task(paths=[A, B])
    stored.lock(A, k=0.5)
    decisions = [stored.recommend() for _ in range(160)]
    kept = [d for number, d in enumerate(decisions) if d["path"] == A or number % 2]
    stored.report([{"decision_id": d["decision_id"], "success": d["path"] == A} for d in kept] + runs(A, 5))
    report = ok(stored.http.post(EVALUATE, json={"learners": ["ucb"], "paths": [A, B]}))
    learner, good, bad = report["items"]
    assert (report["runs"], report["skipped"], learner["learner"], good["path"]) == (len(kept), 5, "ucb", A)
    assert good["value"]["low"] > 0.8 > 0.4 > bad["value"]["high"]
    assert "missing unevenly" in report["warnings"][0]


def test_bad_requests_are_refused_before_any_work(api):
    problem(api.http.post(EVALUATE), 404, "no task")
    api.put_task()
    problem(api.http.post(EVALUATE, json={"learners": ["magic"]}), 422, "learners[0]")
    problem(api.http.post(EVALUATE, json={"paths": ["fetch"]}), 422, "paths[0]")


def test_past_the_bound_an_evaluation_is_refused_and_leaving_frees_its_turn(site, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 0)
    monkeypatch.setattr(jobs, "MAX_WAITING", 1)
    site.put_task(paths=[A])
    with site.http.stream("POST", EVALUATE, headers={"Accept": "application/x-ndjson"}) as waiting:
        lines = waiting.iter_lines()
        assert json.loads(next(lines)) == {"progress": 0}
        refused = site.http.post(EVALUATE)
        problem(refused, 503, "limit")
        assert "retry-after" in refused.headers
        assert site.recommend()["path"] == A
    wait_for(lambda: site.service.evaluations.admitted == 0)


def test_the_command_evaluates_probabilities_that_were_imported(site):
    text = "".join(f"{json.dumps(row)}\n" for row in logged_elsewhere())
    trodden("import", "-", "--url", site.url, input=text).check_returncode()
    printed = trodden("evaluate", "t", "--path", "browser > parse", "--path", "x", "--url", site.url).stdout
    assert printed.startswith("160 runs with a probability, which earned 0.600 each; 1 without.")
    assert "always browser > parse\n  value 0.29" in printed
    assert "the logged runs gained +4" in printed
    assert "always x\n  Not enough evidence: the task has never run or declared a step 'x'" in printed
    assert "no task named" in trodden("evaluate", "nothing", "--url", site.url).stderr


def test_an_admin_evaluates_picks_a_baseline_and_switches_learner(page, site):
    ok(site.http.post("/v1/import", json=logged_elsewhere() + runs(["<script>x</script>"], 1)))
    page.goto(f"{site.url}/tasks/t")
    press(page, "Evaluate")
    gain = page.locator("#gain")
    expect(gain.locator("option:checked")).to_have_text("Random choice")
    expect(gain.locator(".stat").nth(2)).to_contain_text("60%")
    expect(page.locator("#fixed-paths tr", has_text="best in hindsight")).to_contain_text("fetch")
    named = page.get_by_label("A path to compare with")
    named.fill("browser > pasre")
    press(page, "Evaluate again")
    expect(page.locator(".fault")).to_contain_text("Did you mean 'parse'?")
    named.fill("browser > parse")
    press(page, "Evaluate again")
    expect(gain).to_contain_text("would have done worse")
    expect(gain.locator(".stat").first).to_contain_text("+4")
    page.get_by_label("Compared with").select_option(label="Always <script>x</script>")
    press(page, "Compare")
    expect(gain).to_contain_text("Not enough evidence")
    values = [float(value) for value in page.locator("td.ranked b").all_inner_texts()]
    assert values == sorted(values, reverse=True)
    assert values[0] > 0.8
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Switch to ucb", exact=True).click()
    wait_for(lambda: site.get("/v1/tasks/t")["learner"] == "ucb")
    page.set_viewport_size(PHONE)
    for address in ("/tasks/t", "/tasks/t/evaluation"):
        page.goto(site.url + address)
        expect(page.get_by_text("Successes gained", exact=True)).to_be_visible()
        assert not scrolls_sideways(page)
    press(page, "Use <script>x</script> as the baseline")
    assert site.get("/v1/tasks/t")["baseline"]["paths"] == [["<script>x</script>"]]


def test_the_baselines_jobs_weigh_as_any_others(site):
    site.put_task(paths=[A, B], baseline={"paths": [B], "share": 0.4})
    for _ in range(10):
        decisions = [site.recommend() for _ in range(20)]
        site.report([{"decision_id": d["decision_id"], "success": d["path"] == A} for d in decisions])
    good, bad = ok(site.http.post(EVALUATE, json={"paths": [A, B]}))["items"]
    assert [item["weights"]["mean"] for item in (good, bad)] == pytest.approx([1, 1], abs=0.4)
    assert (good["runs"], bad["runs"]) == (200, 200)
    assert good["value"]["low"] > 0.8 > 0.2 > bad["value"]["high"]


def test_an_evaluation_that_an_earlier_release_saved_is_shown(site):
    ok(site.http.post("/v1/import", json=logged_elsewhere()))
    report = ok(site.http.post(EVALUATE, json={"learners": ["ucb"], "paths": [B]}))
    del report["later_attempts"]
    newer = ("times_run", "hindsight", "remedy")
    report["items"] = [{k: v for k, v in item.items() if k not in newer} for item in report["items"]]
    with create_engine(
        site.service.database.url.set(drivername="sqlite"), poolclass=NullPool
    ).begin() as connection:
        task_id = connection.scalar(select(tasks.c.id))
        row = {"task_id": task_id, "touched_at": 0, "report": json.dumps(report), "reported_at": 0}
        connection.execute(evaluations.insert().values(row))
    assert "no estimate of the gain over random choice" in site.http.get("/tasks/t").text
    chosen = site.http.get("/tasks/t/evaluation", params={"baseline": json.dumps(B, separators=(",", ":"))})
    assert "Successes gained</dt>" in chosen.text
