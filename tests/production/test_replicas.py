"""Two processes on one Postgres behave as one service, however they hear of each other."""

import re
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests.conftest import require
from tests.production.fleet import ADMIN_KEY, bearer, counts, each_worker, redis_state, started, worker_pids
from tests.runs.leading import Led
from tests.support import servers
from tests.support.api import A, Api, B, iso, ok, problem, runs
from tests.support.pages import submit, visit, words
from tests.support.servers import wait_for


@pytest.fixture(scope="module", params=["replicas polling", "replicas by Redis alone", "workers with both"])
def pair(request, postgres):
    database, variables = postgres.new_database(), {"TRODDEN_ADMIN_KEY": ADMIN_KEY}
    with ExitStack() as stack:

        def serve(*arguments, **options):
            return stack.enter_context(servers.Server(*arguments, **options))

        if "polling" not in request.param:
            require(shutil.which("redis-server"), "Redis")
            redis = stack.enter_context(servers.Redis())
            redis.start()
            variables["TRODDEN_REDIS_URL"] = redis.url
        if "alone" in request.param:
            variables["TRODDEN_POLL_SECONDS"] = "3600"
        if "workers" in request.param:
            server = serve(database, "--workers", 2, **variables)
            apis = each_worker(server, worker_pids(server, 2))
        else:
            apis = [Api(server.http) for server in started(serve, 2, database, **variables)]
        for api in apis:
            stack.callback(api.http.close)
            api.http.headers.update(bearer(ADMIN_KEY))
            wait_for(lambda api=api: redis_state(api) != "away", "Redis")
        yield apis


@pytest.fixture
def task(pair):
    """Both hold it in memory, so a change must be brought to them."""
    name = uuid.uuid4().hex
    pair[0].put_task(name, paths=[A, B])
    assert pair[1].recommend(name)["path"] in (A, B)
    return name


def test_a_decision_is_redeemed_at_the_other_at_once(pair, task):
    given = []
    for turn in range(60):
        decision = pair[turn % 2].recommend(task, context={"turn": turn})
        other = pair[1 - turn % 2]
        assert other.report({"decision_id": decision["decision_id"], "success": True})["accepted"] == 1
        assert other.get(f"/v1/tasks/{task}")["outcomes"] == turn + 1
        given.append((decision["path"], decision["probability"], {"turn": turn}))
    stored = reversed(pair[0].items(f"/v1/tasks/{task}/outcomes"))
    assert [(item["path"], item["probability"], item["context"]) for item in stored] == given


def test_outcomes_corrections_and_retractions_arrive(pair, task):
    here, there = pair
    first, second, *_ = here.report(runs(A, 5, task=task))["ids"]
    wait_for(lambda: counts(there, task) == {tuple(A): (5, 5)})
    ok(here.http.patch(f"/v1/tasks/{task}/outcomes/{first}", json={"success": False}))
    wait_for(lambda: counts(there, task) == {tuple(A): (5, 4)})
    ok(there.http.delete(f"/v1/tasks/{task}/outcomes/{second}"))
    wait_for(lambda: counts(here, task) == {tuple(A): (4, 3)})


def test_an_array_longer_than_a_page_of_the_log_arrives(pair, task):
    pair[0].report(runs(A, 2000, 100, task=task))
    wait_for(lambda: counts(pair[1], task) == {tuple(A): (2100, 2000)})


def test_locks_and_settings_arrive_with_one_audit_row_each(pair, task):
    here, there = pair
    here.lock(B, task)
    wait_for(lambda: there.recommend(task)["mode"] == "locked")
    assert there.recommend(task)["path"] == B
    ok(there.http.delete(f"/v1/tasks/{task}/lock"))
    wait_for(lambda: here.recommend(task)["mode"] == "learned")
    here.put_task(task, learner="ucb")
    wait_for(lambda: there.recommend(task)["learner"] == "ucb")
    assert there.actions(task) == ["task.created", "lock.set", "lock.released", "settings.changed"]


def test_blocks_arrive_with_one_audit_row_each(pair, task):
    here, there = pair
    here.put_task(task, paths=[[task]])
    wait_for(lambda: there.recommend(task)["path"] == [task])
    ok(here.http.put(f"/v1/blocks/{task}"))
    wait_for(lambda: there.http.get("/v1/recommend", params={"task": task}).status_code == 409)
    ok(there.http.delete(f"/v1/blocks/{task}"))
    wait_for(lambda: here.http.get("/v1/recommend", params={"task": task}).status_code == 200)
    assert there.actions(task)[2:] == ["block.set", "block.lifted"]


def test_a_run_is_led_by_each_in_turn_and_obeys_a_block_from_the_other(pair, task):
    here, there = pair
    usual, other = ["load", task, "save"], ["load", "sum", "save"]
    here.put_task(task, paths=[usual])
    run = Led(here, task)
    here.put_task(task, paths=[usual, other])
    ok(here.http.put(f"/v1/blocks/{task}"))
    wait_for(lambda: {"sum": False, task: True}.items() <= _blocked(there, task).items())
    run.api = there
    assert run.step()["path"] == other
    run.api = here
    run.step(), run.milestone("Summed")
    run.api = there
    assert "Summed" in run.context()["text"]
    assert (run.step()["complete"], run.finish()["status"]) == (True, "succeeded")
    assert run.started["id"] in words(visit(here, f"/tasks/{task}/runs?status=succeeded"))
    wait_for(lambda: counts(here, task) == {tuple(other): (1, 1)})


def _blocked(api, task):
    return {name: step["blocked"] for name, step in api.steps(task).items()}


def test_a_link_made_on_one_page_sways_the_other_until_it_is_removed(pair, task):
    here, there = pair
    here.report(runs(A, 5, 45, task=f"{task}-old") + runs(B, 48, 2, task=f"{task}-old"))
    link = {"task": task, "learns_from": f"{task}-old"}
    assert submit(here, "/links", **link).status_code == 303
    wait_for(lambda: "linked task" in (given := there.recommend(task))["why"] and given["path"] == B)
    assert there.get(f"/v1/tasks/{task}/links") == here.get(f"/v1/tasks/{task}/links")
    assert submit(there, "/links", intent="unlink", **link).status_code == 303
    wait_for(lambda: here.recommend(task)["probability"] == pytest.approx(0.5, abs=0.02))


# It goes through the database alone, and takes seconds.
@pytest.mark.parametrize("pair", ["replicas polling"], indirect=True)
def test_an_evaluation_started_at_one_is_shown_at_the_other(pair, task):
    here, there = pair
    for _ in range(20):
        decision = here.recommend(task)
        here.report({"decision_id": decision["decision_id"], "success": decision["path"] == A})
    page = f"/tasks/{task}/evaluation"
    assert "Evaluate again" not in words(visit(there, page))
    assert submit(here, page).status_code == 303
    wait_for(lambda: 'id="fixed-paths"' in visit(there, page).text, "the report")
    pages = (re.sub(r"<input [^>]*>", "", visit(api, page).text) for api in pair)
    tables = [re.findall(r"<tbody>.*?</tbody>", text, re.S) for text in pages]
    assert tables[0] == tables[1] != []


def test_an_expiry_is_audited_once_though_both_see_it(pair, task):
    pair[0].lock(A, task, expires_at=iso(time.time() + 1))
    ok(pair[0].http.put("/v1/blocks/browser", json={"expires_at": iso(time.time() + 1)}))
    wait_for(lambda: {"lock.expired", "block.expired"} <= set(pair[1].actions(task)))
    assert [pair[1].actions(task).count(action) for action in ("lock.expired", "block.expired")] == [1, 1]


def test_a_deletion_arrives_and_a_task_made_again_starts_empty(pair, task):
    here, there = pair
    ok(here.http.delete(f"/v1/tasks/{task}"))
    wait_for(lambda: there.http.get(f"/v1/tasks/{task}").status_code == 404)
    there.report(runs(A, 3, task=task))
    ok(here.http.delete(f"/v1/tasks/{task}"))
    # It may still hold the task that was just deleted.
    there.report(runs(B, 1, task=task))
    assert counts(there, task) == counts(here, task) == {tuple(B): (1, 1)}


def test_a_new_key_works_at_once_and_its_revocation_arrives(pair):
    here, there = pair
    key = ok(here.http.post("/v1/keys", json={"role": "viewer"}))
    ok(there.http.get("/v1/tasks", headers=bearer(key["key"])))
    ok(here.http.delete(f"/v1/keys/{key['id']}"))
    problem(here.http.get("/v1/tasks", headers=bearer(key["key"])), 401, "revoked")
    wait_for(lambda: there.http.get("/v1/tasks", headers=bearer(key["key"])).status_code == 401)


def test_concurrent_retries_count_once(pair, task):
    with httpx.Client(headers=bearer(ADMIN_KEY), timeout=60, trust_env=False) as http:

        def send(turn, outcome):
            return ok(http.post(pair[turn % 2].http.base_url.join("/v1/outcomes"), json=outcome))

        outcomes = [
            {"decision_id": pair[0].recommend(task)["decision_id"], "success": True} for _ in range(3)
        ]
        # These also race to make their task.
        outcomes += [{"task": f"{task}-{n}", "id": "same", "path": A, "success": True} for n in range(3)]
        with ThreadPoolExecutor(10) as threads:
            for outcome in outcomes:
                receipts = list(threads.map(send, range(10), [outcome] * 10))
                assert sorted(receipt["accepted"] for receipt in receipts) == [0] * 9 + [1]
    for api in pair:
        wait_for(lambda api=api: api.get(f"/v1/tasks/{task}")["outcomes"] == 3)
        assert [counts(api, f"{task}-{n}") for n in range(3)] == [{tuple(A): (1, 1)}] * 3
