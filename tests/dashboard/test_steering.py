import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import A, B, C, running, runs
from tests.support.pages import submit, visit, words
from trodden.dashboard.views.settings import GROUPS
from trodden.domain.settings import TaskChange
from trodden.recommend.lock_review import weighted
from trodden_learners.core.intervals import wilson


def expected_change(response):
    found = re.search(r"(\S+) points 95% interval (\S+) to (\S+)", words(response).replace("−", "-"))
    return [float(figure) for figure in found.groups()]


def test_the_interval_of_a_difference_is_newcombes():
    # Newcombe (1998), example (a), method 10: 56/70 against 48/80.
    success = {("a",): wilson(56, 70)._replace(mean=0.8), ("b",): wilson(48, 80)._replace(mean=0.6)}
    assert weighted({("a",): 1, ("b",): -1}, success) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_a_pin_is_expected_to_cost_its_share_of_the_gap(api):
    api.report(runs(A, 900, 100) + runs(B, 250, 250))
    api.lock(A)
    mean, low, high = expected_change(submit(api, "/tasks/t/steer", path=json.dumps(B), k="0.25"))
    assert mean == pytest.approx(-10, abs=0.1)
    assert (low, high) == pytest.approx((-11.2, -8.8), abs=0.1)
    assert api.actions() == ["lock.set"]


def test_releasing_a_slumped_lock_is_expected_to_help(api):
    api.report(runs(A, 990, 10) + runs(B, 80, 20))
    api.lock(A)
    api.report(runs(A, 0, 30))
    assert "slumped to" in words(visit(api, "/tasks/t"))
    assert expected_change(submit(api, "/tasks/t/steer", path=json.dumps(B), k="1"))[1] > 0


def test_locking_a_path_that_suits_one_context_is_expected_to_cost(api):
    # Each path is mostly taken where it works, so both have a record of 90%. Locked, either would get 50%.
    small, large = {"context": {"size": "small"}}, {"context": {"size": "large"}}
    suited = runs(A, 9, **small) + runs(B, 9, **large)
    api.report((suited + runs(A, 0, 1, **large) + runs(B, 0, 1, **small)) * 20)
    mean, _, high = expected_change(submit(api, "/tasks/t/steer", path=json.dumps(A), k="1"))
    assert mean == pytest.approx(-50, abs=12)
    assert high < 0


def test_the_review_warns_of_a_lock_on_a_blocked_tool(api):
    api.report(runs(A, 5) + runs(B, 5))
    submit(api, "/tools", step="browser", lasts="1 day", reason="outage")
    assert api.items("/v1/blocks")[0]["expires_at"]
    assert "would be refused" in words(submit(api, "/tasks/t/steer", path=json.dumps(B), k="1"))
    submit(api, "/tools", lift="browser")
    assert api.actions() == ["block.set", "block.lifted"]


def test_bad_terms_are_refused_and_kept(api):
    api.put_task(paths=[A, B])
    good = {"path": "other", "steps": "fetch\r\nparse", "k": "1", "reason": "typed", "intent": "confirm"}
    for fault, cause in [
        ({"k": "0"}, "(K): should be greater than 0"),
        ({"k": "nan"}, "(K): should be a number"),
        ({"path": "[1"}, "Path: should be JSON"),
        ({"steps": ""}, "Its steps: give them"),
        ({"steps": "fetch, parse"}, "unknown tool “fetch, parse”. Put each on a line"),
        ({"steps": "Fetch"}, "Did you mean “fetch”?"),
        ({"path": json.dumps(C)}, "does not declare it"),
        ({"path": json.dumps(C), "intent": ""}, "does not declare it"),
        ({"lasts": "until"}, "Ends at (UTC): give the time"),
        (
            {"lasts": "until", "expires_at": "2001-01-01T00:00"},
            "already passed. Give a later time, or no expiry",
        ),
    ]:
        response = submit(api, "/tasks/t/steer", **good | fault)
        assert response.status_code in (409, 422)
        assert cause in words(response)
        assert 'value="typed"' in response.text
    assert api.actions() == ["task.created"]
    submit(api, "/tasks/t/steer", **good, lasts="until", expires_at="2999-01-02T03:04")
    assert api.get("/v1/tasks/t/lock").items() >= {"path": A, "expires_at": "2999-01-02T03:04:00Z"}.items()


def test_a_reviewed_pin_does_not_replace_a_lock_made_since(api):
    api.report(runs(A, 5) + runs(B, 5))
    pin = {"path": json.dumps(A), "k": "0.5", "intent": "confirm"}
    api.lock(B)
    stale = submit(api, "/tasks/t/steer", **pin, shown="")
    assert (stale.status_code, api.get("/v1/tasks/t/lock")["path"]) == (409, B)
    submit(api, "/tasks/t/steer", **pin, shown=api.http.get("/v1/tasks/t/lock").headers["etag"])
    assert api.get("/v1/tasks/t/lock")["path"] == A


def test_a_form_sent_to_two_workers_at_once_acts_once(database_url):
    with running(database_url) as one, running(database_url) as other, ThreadPoolExecutor() as pool:
        one.report(runs(A, 5) + runs(B, 5))
        form_id = re.search(r'name="form_id" value="(\w+)"', visit(one, "/tools").text)[1]
        form = {"step": "fetch", "lasts": "1 hour", "form_id": form_id}
        for _ in range(2):
            assert submit(one, "/tools", **form | {"lasts": "a while"}).status_code == 422
        pages = list(pool.map(lambda api: submit(api, "/tools", **form).text, (one, other)))
        assert sorted("sent twice" in page for page in pages) == [False, True]
        submit(one, "/tools", lift="fetch")
        submit(other, "/tools", **form)
        assert one.actions() == ["block.set", "block.lifted"]


def test_a_fault_deep_in_a_field_is_placed_under_its_label(api):
    api.put_task()
    graph = json.dumps({"start": ["a"], "edges": {"a": "b"}, "end": ["b"]})
    page = submit(api, "/tasks/t/settings", graph=graph, attempts="1.5").text
    assert re.findall(r'class="fault"[^>]*>([^<]*)', page) == [
        "Attempts: should be a whole number",
        "Graph, at edges.a: should be a list",
    ]


def test_every_setting_has_a_field():
    fields = {setting.name for group in GROUPS.values() for setting in group}
    assert {field.partition(".")[0] for field in fields} == set(TaskChange.model_fields) - {"reason"}


def test_a_blank_setting_is_reset_and_audited(api):
    api.put_task(k_window=50, paths=[A])
    submit(api, "/tasks/t/settings", k_window="", compose="true", learner="ucb+recency", reason="why")
    saved = {"k_window": 1000, "compose": True, "learner": "ucb+recency", "paths": [A]}
    assert api.get("/v1/tasks/t").items() >= saved.items()
    assert "k_window 50 → 1000 why local" in words(visit(api, "/tasks/t/audit"))


def test_deleting_needs_the_name(api):
    api.report(runs(A, 1))
    assert submit(api, "/tasks/t/settings/delete", name="u").status_code == 422
    assert len(api.items("/v1/tasks")) == 1
    assert "Deleted t." in submit(api, "/tasks/t/settings/delete", name="t").text
    assert api.items("/v1/tasks") == []
