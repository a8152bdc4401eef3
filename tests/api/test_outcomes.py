"""Storing outcomes. Everything here runs on SQLite and on Postgres."""

import asyncio
import gzip
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.api import A, B, ok, problem, running, runs
from tests.support.servers import wait_for
from trodden.domain.report import Report
from trodden.domain.times import iso, seconds_of


def test_an_outcome_makes_its_task_and_is_listed_as_reported(stored):
    sent = {
        "task": "t",
        "path": A,
        "success": False,
        "failed_step": "parse",
        "steps": [
            {"name": "fetch", "success": True, "cost": 0.0},
            {"name": "parse", "error": 'it\'s "bad"\n'},
        ],
        "cost": 0.0,
        "latency_ms": 12.5,
        "context": {"lang": "ελ", "size": 3, "big": 1e22, "flag": False},
        "user": "ann",
        "at": "2020-01-01T00:00:00Z",
    }
    receipt = stored.report(sent)
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 0)
    assert stored.items("/v1/tasks/t/outcomes") == [sent | {"id": receipt["ids"][0]}]
    assert stored.get("/v1/tasks/t")["outcomes"] == 1


def test_outcomes_page_newest_first_without_gaps(stored):
    stored.report([{"task": "t", "path": A, "success": True, "id": str(n)} for n in range(25)])
    ids, page = [], {"next": ""}
    while page["next"] is not None:
        page = stored.get("/v1/tasks/t/outcomes", limit=10, cursor=page["next"])
        ids += [item["id"] for item in page["items"]]
        stored.report(runs(B, 1))
    assert ids == [str(n) for n in reversed(range(25))]


@pytest.mark.parametrize("bad", [{"path": A}, {"path": A, "success": True, "failed_step": 0}, {"path": 3}])
def test_one_bad_outcome_stores_none_of_its_array(stored, bad):
    response = stored.http.post("/v1/outcomes", json=[*runs(A, 2), {"task": "other", **bad}])
    assert problem(response, 422, "[2].")["index"] == 2
    assert stored.items("/v1/tasks") == []


def test_a_conflict_stores_none_of_its_array_and_makes_no_task(stored):
    first = {"task": "t", "path": A, "success": True, "id": "x"}
    stored.report(first)
    batch = [*runs(A, 1, task="new"), *runs(B, 1), first | {"success": False}]
    problem(stored.http.post("/v1/outcomes", json=batch), 409, "[2].id", "PATCH")
    assert [(task["name"], task["outcomes"]) for task in stored.items("/v1/tasks")] == [("t", 1)]
    assert stored.report(batch[:2])["accepted"] == 2


def test_retries_at_the_same_time_count_once_and_a_correction_outlives_them(stored):
    outcome = {"task": "t", "path": A, "success": True, "id": "run/1"}
    with ThreadPoolExecutor(10) as pool:
        receipts = list(pool.map(stored.report, [outcome] * 10))
    assert sum(receipt["accepted"] for receipt in receipts) == 1
    ok(stored.http.patch("/v1/tasks/t/outcomes/run%2F1", json={"success": False}))
    assert (
        stored.report(outcome)["duplicates"] == stored.report(outcome | {"success": False})["duplicates"] == 1
    )
    assert (stored.path(A)["runs"], stored.path(A)["successes"]) == (1, 0)
    assert stored.get("/v1/tasks/t/outcomes/run%2F1")["success"] is False
    problem(stored.http.post("/v1/outcomes", json=outcome | {"path": B}), 409)


def test_an_id_is_unique_only_in_its_task_and_repeats_within_an_array(stored):
    outcome = {"task": "t", "path": A, "success": True, "id": "x"}
    receipt = stored.report([outcome, outcome, outcome | {"task": "u"}])
    assert receipt == {"accepted": 2, "duplicates": 1, "ids": ["x", "x", "x"]}


def test_a_retry_may_be_spelt_differently(stored):
    outcome = {"task": "t", "path": A, "success": False, "id": "x", "at": "2020-01-01T01:00:00+01:00"}
    stored.report(outcome | {"failed_step": 1, "cost": 1})
    again = outcome | {"failed_step": "parse", "cost": 1.0, "at": "2020-01-01T00:00:00Z", "expert": False}
    assert stored.report(again)["duplicates"] == 1
    problem(stored.http.post("/v1/outcomes", json=again | {"at": "2020-01-02T00:00:00Z"}), 409)


def test_without_an_id_the_decision_and_path_are_the_key(stored):
    stored.put_task(paths=[A])
    decision = stored.recommend(context={"size": 3}, user="ann")
    outcome = {"decision_id": decision["decision_id"], "success": True}
    assert stored.report([outcome, outcome | {"path": A}, outcome | {"path": B}])["accepted"] == 2
    other, own = stored.items("/v1/tasks/t/outcomes")
    assert (own["path"], own["context"], own["user"], own["probability"]) == (A, {"size": 3}, "ann", 1.0)
    assert "probability" not in other
    assert other["context"] == {"size": 3}


def test_outcomes_without_any_key_are_all_kept(stored):
    assert stored.report(runs(A, 3))["accepted"] == 3


def test_a_decision_and_the_counts_outlive_a_restart(database_url):
    with running(database_url) as api:
        api.report(runs(A, 1) + runs(B, 0, 1, failed_step=0, cost=2.0))
        context = {f"key {n}": "long " * 100 for n in range(256)}
        decision, before = api.recommend(context=context), (api.paths(), api.steps())
    with running(database_url) as api:
        assert (api.paths(), api.steps()) == before
        api.report({"decision_id": decision["decision_id"], "success": True})
        assert api.get("/v1/tasks/t/outcomes")["items"][0]["context"] == context


def test_a_retracted_outcome_leaves_no_trace_and_cannot_come_back(stored):
    stored.report(runs(A, 3, 1))
    before = stored.paths(), stored.steps(), stored.items("/v1/tasks/t/outcomes")
    wrong = {"task": "t", "path": B, "success": False, "failed_step": 0, "id": "wrong"}
    stored.report(wrong)
    for _ in range(2):
        assert stored.http.delete("/v1/tasks/t/outcomes/wrong").status_code == 204
    assert stored.report(wrong)["duplicates"] == 1
    assert (stored.paths(), stored.steps(), stored.items("/v1/tasks/t/outcomes")) == before
    assert stored.items("/v1/tasks")[0]["outcomes"] == 4
    problem(stored.http.patch("/v1/tasks/t/outcomes/wrong", json={"success": True}), 404)
    problem(stored.http.delete("/v1/tasks/t/outcomes/never"), 404, "never")


def test_a_correction_is_checked_like_a_report(stored):
    stored.report({"task": "t", "path": A, "success": False, "failed_step": 1, "id": "x", "cost": 3})
    target = "/v1/tasks/t/outcomes/x"
    problem(stored.http.patch(target, json={"failed_step": 5}), 422, "failed_step")
    problem(stored.http.patch(target, json={"success": None}), 422, "success")
    problem(stored.http.patch(target, json={"path": None}), 422, "path")
    assert stored.steps()["parse"]["failures"] == 1
    corrected = ok(stored.http.patch(target, json={"success": True, "cost": None}))
    assert corrected.keys() == {"task", "path", "success", "id", "at"}
    assert stored.steps()["parse"]["failures"] == 0
    assert stored.path(A)["cost"] is None


def test_deleting_a_task_removes_its_data_and_frees_its_ids(stored):
    outcome = {"task": "t", "path": A, "success": True, "id": "x"}
    stored.report(outcome)
    stored.lock(A)
    assert stored.http.delete("/v1/tasks/t").status_code == 204
    problem(stored.http.get("/v1/recommend?task=t"), 404, "'t'")
    assert stored.items("/v1/locks") == stored.items("/v1/steps") == []
    assert stored.report(outcome | {"path": B})["accepted"] == 1
    assert (stored.recommend()["path"], stored.actions()) == (B, [])


def test_the_longest_names_fit_the_indexes(stored):
    rng = random.Random(1)
    task, key, step = ("".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(200)) for _ in range(3))
    stored.report({"task": task, "id": key, "path": [step] * 500, "success": True})
    ok(stored.http.put(f"/v1/blocks/{step}"))
    assert stored.get(f"/v1/tasks/{task}/outcomes/{key}")["path"] == [step] * 500


def test_names_are_compared_in_nfc(stored):
    stored.report(runs(["cafe\u0301"], 1, task="e\u0301") + runs(["caf\u00e9"], 1, task="\u00e9"))
    assert stored.path(["caf\u00e9"], task="e\u0301")["runs"] == 2


def test_tasks_page_in_the_same_order_on_both_databases(stored):
    names = ["B", "a", "a b", "a'; DROP TABLE tasks; --", "z%_", "é"]
    stored.report([outcome for name in reversed(names) for outcome in runs(A, 1, task=name)])
    first = stored.get("/v1/tasks", limit=4)
    rest = stored.get("/v1/tasks", cursor=first["next"])
    assert [task["name"] for task in first["items"] + rest["items"]] == names
    assert rest["next"] is None


def test_the_largest_array_is_stored_from_gzip(stored):
    body = gzip.compress(json.dumps(runs(A, 9000, 1000)).encode())
    assert (
        ok(stored.http.post("/v1/outcomes", content=body, headers={"Content-Encoding": "gzip"}))["accepted"]
        == 10_000
    )
    assert stored.path(A)["successes"] == 9000


def test_a_clock_slightly_ahead_loses_no_outcome(stored):
    outcome = {"task": "t", "path": A, "success": True, "id": "x", "at": iso(time.time() + 100)}
    stored.report(outcome)
    assert seconds_of(stored.get("/v1/tasks/t/outcomes/x")["at"]) <= time.time()
    assert stored.report(outcome)["duplicates"] == 1
    problem(
        stored.http.post("/v1/outcomes", json=outcome | {"at": iso(time.time() + 3600)}), 422, "at", "future"
    )


def test_a_batch_that_cannot_be_stored_fails_alone(stored):
    def report(name, **fields):
        outcome = {"id": name, "path": A, "success": True, "at": iso(0), **fields}
        return stored.service.writer.write([Report("t", outcome, timed=True, keyed=True)])

    async def in_one_group():
        return await asyncio.gather(report("a"), report(["b"]), report("c"), return_exceptions=True)

    first, unstorable, last = stored.http.portal.call(in_one_group)
    assert (first, type(unstorable), last) == (1, TypeError, 1)
    assert [outcome["id"] for outcome in stored.items("/v1/tasks/t/outcomes")] == ["c", "a"]


def test_only_its_own_task_waits_for_a_large_batch(postgres_url):
    with (
        running(postgres_url) as api,
        ThreadPoolExecutor() as threads,
        psycopg.connect(postgres_url) as other,
    ):
        api.report(runs(A, 1, task="busy"))
        other.execute("SELECT FROM tasks FOR NO KEY UPDATE")
        large = threads.submit(api.report, runs(A, 2000, task="busy"))
        wait_for(lambda: other.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        own = threads.submit(api.report, runs(A, 1, task="busy"))
        wait_for(lambda: api.service.writer.queued == 2001)
        assert api.report(runs(A, 1))["accepted"] == 1
        assert (large.done(), own.done()) == (False, False)
        other.commit()
        assert (large.result()["accepted"], own.result()["accepted"]) == (2000, 1)
        assert api.get("/v1/tasks/busy")["outcomes"] == 2002


def test_a_batch_for_thousands_of_tasks_is_stored_whole_or_not_at_all(stored):
    stored.report(runs(B, 1, task="t2499", id="x"))
    batch = [runs(A, 1, task=f"t{n}", id="x")[0] for n in range(2500)]
    assert problem(stored.http.post("/v1/outcomes", json=batch), 409)["index"] == 2499
    assert [(task["name"], task["outcomes"]) for task in stored.items("/v1/tasks")] == [("t2499", 1)]
    assert stored.report(batch[:2000])["accepted"] == 2000
    assert stored.report(batch[:-1])["duplicates"] == 2000
    assert [stored.get(f"/v1/tasks/t{n}")["outcomes"] for n in (0, 1999, 2498)] == [1, 1, 1]
