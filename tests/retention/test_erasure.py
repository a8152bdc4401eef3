"""DELETE /v1/users/{user} and DELETE /v1/runs/{id}."""

import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import pytest
from trodden_client import Trodden

from tests.retention.looking import dump, erase, known, save_all, sql
from tests.runs.leading import Led
from tests.support.api import A, B, iso, ok, problem, running, runs
from tests.support.browser import serving
from tests.support.pages import bearer, make_keys, submit, visit, words
from tests.support.servers import wait_for
from tests.traces.clock import WAIT, count
from tests.traces.making import agent, request, span, tool
from trodden.domain.errors import unavailable
from trodden.retention import erasing_outcomes
from trodden.storage import erasures

# Every word of Zelda's has this in it.
HERS = "zeld"
LEARNERS = ("auto", "contextual", "next")


def outcome(user, number, **fields):
    failed = {"success": False, "steps": [{"name": "fetch", "error": f"No mailbox for {user}"}]}
    own = {
        "id": f"{user}-{number}",
        "user": user,
        "context": {"email": f"{user}@example.com", "size": number},
    }
    own |= {"text": f"Write to {user}", "cost": 0.01 * number, "at": iso(1.7e9 + number)}
    return {"task": "t", "path": A, **own, **({"success": True} if number % 3 else failed), **fields}


def send(api, *spans):
    ok(api.http.post("/v1/traces", json=request(spans)))


def traced(trace, marks, first=1, parent=0):
    return [
        agent("t", first, parent, 0, 9, {f"trodden.{key}": it for key, it in marks.items()}, trace=trace),
        tool("fetch", first + 1, first, 1, 2, trace=trace),
    ]


def listed(api, task="t", **wanted):
    return [item["id"] for item in api.items(f"/v1/tasks/{task}/outcomes", **wanted)]


def test_no_table_holds_anything_of_an_erased_user(database_url):
    with running(database_url, trace_wait_seconds=WAIT) as api:
        api.put_task(keep_text=True, cost_weight=0.1, paths=[A, B])
        api.report([outcome(user, n) for n in range(60) for user in ("zelda", "bob")])
        api.report(outcome("zelda", 1, task="other"))
        api.put_task(links=["other"])
        url = "/v1/tasks/t/outcomes"
        ok(api.http.delete(f"{url}/zelda-1"))
        ok(api.http.patch(f"{url}/zelda-2", json={"reward": 0.5}))
        ok(api.http.patch(f"{url}/bob-2", json={"reward": 0.5}))
        # Hers at first, hers in between, and hers in the end.
        decided = {"decision_id": api.recommend(user="zelda")["decision_id"]}
        api.report(
            [outcome("zelda", 1, id=name, **decided) for name in ("given", "given-and-retracted", "nobodys")]
        )
        ok(api.http.patch(f"{url}/nobodys", json={"user": None}))
        bobs = {"user": "bob", "context": None, "text": None}
        for name, change in [("given", bobs), ("given-and-retracted", bobs), ("bob-4", {"user": "zelda"})]:
            ok(api.http.patch(f"{url}/{name}", json=change))
        ok(api.http.delete(f"{url}/given-and-retracted"))
        for user in ("zelda", "bob"):
            ok(api.http.patch(f"{url}/bob-5", json={"user": user}))
        sql(api, "UPDATE log SET body = substr(body, 2) WHERE outcome_id = 'zelda-7'")
        run, others = Led(api, user="zelda", goal="Help zelda"), Led(api, user="bob", context={"user": "bob"})
        run.fail(stderr="zelda's disk is full", thought="Ask zelda")
        run.milestone("Found zelda")
        decision = api.recommend(user="zelda", context={"email": "zelda@example.com"})["decision_id"]
        send(api, *traced(1, {"user": "zelda"}), *traced(2, {"decision_id": decision}))
        shared = [*traced(3, {"user": "zelda"}, 2, 1), *traced(3, {"user": "bob"}, 4, 1)]
        send(api, span(1, 0, 0, 9, trace=3), *shared)
        count(api)
        send(api, *traced(4, {"user": "zelda"}))
        known(api, *LEARNERS)
        save_all(api)
        sql(api, "INSERT INTO evaluations (task_id, touched_at, report) SELECT id, 0, '{}' FROM tasks")
        assert dump(database_url, api.service.signer).count(HERS) > 300

        counts = erase(api, "zelda")

        assert HERS not in dump(database_url, api.service.signer)
        # Spans that come late.
        send(api, *traced(5, {"user": "zelda"}), *traced(6, {"decision_id": decision}))
        count(api)
        after = known(api, *LEARNERS)
        save_all(api)
        assert HERS not in dump(database_url, api.service.signer)
        assert (counts["runs"], counts["traces"]) == (1, 4)
        assert not sql(api, "SELECT * FROM evaluations")
        kept = {f"bob-{n}" for n in range(60) if n != 4} | {"given"}
        assert [name[:5] for name in set(listed(api)) ^ kept] == ["otel-"]
        assert after[0]["outcomes"] == len(kept) + 1
        assert {task["name"]: task["outcomes"] for task in api.items("/v1/tasks")} == {"t": 61, "other": 0}
        assert api.get(f"{url}/bob-2")["reward"] == 0.5
        assert others.view()["status"] == "open"
        entry = api.items("/v1/audit")[0]
        assert (entry["action"], entry["detail"]) == ("user.erased", counts)
        sql(api, "DELETE FROM snapshots")
        sql(api, "DELETE FROM checkpoints")
        with running(database_url) as fresh:
            assert known(fresh, *LEARNERS) == after
    if api.service.database.embedded:
        file = Path(database_url.removeprefix("sqlite:///"))
        with closing(sqlite3.connect(file)) as database:
            database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        assert not any(HERS.encode() in each.read_bytes() for each in file.parent.iterdir())


def test_what_is_learned_is_as_if_they_had_never_come(api):
    both = [outcome(user, n) for n in range(30) for user in ("zelda", "bob")]
    api.report([*both, *(each | {"task": "never"} for each in both[1::2])])
    known(api, *LEARNERS)
    erase(api, "zelda")
    assert known(api, *LEARNERS)[1:] == known(api, *LEARNERS, task="never")[1:]


def test_nothing_from_before_brings_them_back_and_they_may_return(stored):
    untimed = outcome("zelda", 1, at=None)
    stored.report([untimed, outcome("bob", 1)])
    theirs, nameless = (stored.recommend(**asked)["decision_id"] for asked in ({"user": "zelda"}, {}))
    erase(stored, "zelda")
    late = [
        {"decision_id": theirs, "success": True},
        {"decision_id": nameless, "success": True, "user": "zelda"},
    ]
    receipt = stored.report([*late, untimed, outcome("zelda", 2), outcome("bob", 2)])
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 4)
    problem(stored.http.patch("/v1/tasks/t/outcomes/bob-1", json={"user": "zelda"}), 409, "erased")
    assert listed(stored, user="zelda") == []
    afresh = {"decision_id": stored.recommend(user="zelda")["decision_id"], "success": True}
    assert stored.report([afresh, outcome("zelda", 3, at=None)])["accepted"] == 2


def test_another_replica_forgets_and_cannot_save_what_it_knew(postgres_url):
    with running(postgres_url) as one, running(postgres_url, poll_seconds=3600) as two:
        one.report([outcome(user, n) for n in range(20) for user in ("zelda", "bob")])
        assert HERS in str(known(two, *LEARNERS))
        erase(one, "zelda")
        sql(one, "DELETE FROM snapshots")
        save_all(two)
        assert HERS not in dump(postgres_url, one.service.signer)
        two.http.portal.call(two.service.tasks.poll)
        assert known(two, *LEARNERS) == known(one, *LEARNERS)
        assert HERS not in str(known(two, *LEARNERS))


def test_an_erasure_that_was_cut_short_is_finished_after_a_restart(database_url, monkeypatch):
    monkeypatch.setattr(erasing_outcomes, "ROWS_AT_ONCE", 4)
    erase_some, calls = erasing_outcomes.erase_some, []

    def dying(*arguments):
        if len(calls) == 2:
            raise unavailable("The worker died.")
        calls.append(arguments)
        return erase_some(*arguments)

    with patch.object(erasing_outcomes, "erase_some", dying), running(database_url) as api:
        api.report([outcome(user, n) for n in range(20) for user in ("zelda", "bob")])
        problem(api.http.delete("/v1/users/zelda"), 503)
        assert len(listed(api, user="zelda")) == 12
        sql(api, f"UPDATE erasures SET due_at = due_at - {erasures.LEASE_SECONDS}")
    with running(database_url) as api:
        [entry] = wait_for(lambda: api.items("/v1/audit"))
        assert (entry["action"], entry["detail"]["outcomes"]) == ("user.erased", 20)
        assert HERS not in dump(database_url, api.service.signer)
        assert len(listed(api)) == 20


def test_a_key_erases_only_within_its_tasks(api):
    for task in ("billing.in", "search"):
        api.report(outcome("zelda", 1, task=task))
        Led(api, task, user="zelda", id=task)
    send(api, *traced(1, {"user": "zelda", "task": "search"}))
    keys = make_keys(api)
    problem(api.http.delete("/v1/users/zelda", headers=bearer(keys["orchestrator"])), 403)
    api.http.headers.update(bearer(keys["admin"]))
    team = bearer(ok(api.http.post("/v1/keys", json={"role": "admin", "tasks": ["billing.*"]})))
    problem(api.http.delete("/v1/runs/search", headers=team), 404)
    # The team's own span, whose task is not yet known.
    loose = span(2, 1, 0, 9, attributes={"trodden.user": "zelda"}, trace=2)
    ok(api.http.post("/v1/traces", json=request([loose]), headers=team))
    assert erase(api, "zelda", headers=team) == {"outcomes": 1, "runs": 1, "traces": 1}
    assert [run["id"] for run in api.items("/v1/runs")] == ["search"]
    assert (listed(api, "billing.in"), listed(api, "search")) == ([], ["zelda-1"])
    assert api.report([outcome("zelda", 2, task=task) for task in ("billing.new", "search")])["accepted"] == 1


@pytest.mark.parametrize("user", ['a/"b\\r%_ é😀', "A"])
def test_a_name_is_matched_whole_and_exactly(stored, user):
    others = [{"user": "a", "context": {"user": user}}, {"user": user + "x"}]
    stored.report([runs(A, 1, id=str(n), **fields)[0] for n, fields in enumerate([*others, {"user": user}])])
    for name in "02":
        ok(stored.http.patch(f"/v1/tasks/t/outcomes/{name}", json={"reward": 0.5}))
    assert erase(stored, quote(user, safe=""))["outcomes"] == 1
    assert listed(stored) == ["1", "0"]


def test_a_run_is_erased_with_its_outcomes(stored, database_url):
    stored.put_task(paths=[A, B])
    stored.report(runs(A, 1, id="other"))
    run = Led(stored, goal="Help zelda", context={"email": "zelda@example.com"})
    for _ in range(3):
        run.fail(stderr="zelda's disk is full")
    [latest, *_] = stored.items("/v1/tasks/t/outcomes")
    assert latest["context"]
    save_all(stored)
    assert stored.http.delete(run.url).status_code == 204
    assert HERS not in dump(database_url, stored.service.signer)
    assert (listed(stored), stored.get("/v1/tasks/t")["outcomes"]) == (["other"], 1)
    assert stored.report(runs(A, 1, id=latest["id"]))["duplicates"] == 1
    assert stored.actions()[-1] == "run.erased"
    problem(stored.http.delete(run.url), 404, "no run")


def test_outcomes_are_found_by_user_job_success_and_time(stored):
    now = int(time.time()) - 100
    decoy = {"context": {"user": "ann", "job": "j", "at": "2999", "success": True}}
    rows = [("ann", "j", True, 0), ("ann", "k", False, 0.5), ("bob", "j", False, 1), (None, None, False, -5)]
    stored.report(
        [
            {
                "task": "t",
                "path": A,
                "id": str(n),
                "user": user,
                "job": job,
                "success": ok,
                "at": iso(now + at),
            }
            | decoy
            for n, (user, job, ok, at) in enumerate(rows)
        ]
    )
    assert listed(stored, user="ann") == ["1", "0"]
    assert listed(stored, job="j") == ["2", "0"]
    assert listed(stored, success=False, user="ann") == ["1"]
    assert listed(stored, success=True) == ["0"]
    assert [listed(stored, since=iso(now + at)) for at in (0, 0.5, 2)] == [["2", "1", "0"], ["2", "1"], []]
    ok(stored.http.patch("/v1/tasks/t/outcomes/2", json={"user": "ann", "job": None}))
    ok(stored.http.delete("/v1/tasks/t/outcomes/1"))
    assert (listed(stored, user="ann"), listed(stored, job="j")) == (["2", "0"], ["0"])
    problem(stored.http.get("/v1/tasks/t/outcomes?since=yesterday"), 422, "since", "ISO 8601")


def test_the_dashboard_finds_and_erases(api):
    api.report([outcome(user, n) for n in range(2) for user in ("zelda", "bob")])
    run = Led(api, user="bob")
    page = words(
        visit(api, "/tasks/t/outcomes", user="zelda", job="", success="false", since="2020-01-01T00:00")
    )
    assert ("mailbox for zelda" in page, "bob" in page, "worked" in page) == (True, False, False)
    assert "ISO 8601" in words(visit(api, "/tasks/t/outcomes", 422, since="soon"))
    assert "Outcomes t 2" in words(visit(api, "/users", user="zelda"))
    assert submit(api, "/users", user=" ").status_code == 422
    assert "Outcomes: 2" in submit(api, "/users", user="zelda").text
    assert "The run is erased" in submit(api, run.url.removeprefix("/v1")).text
    assert (listed(api), api.items("/v1/runs")) == (["bob-1", "bob-0"], [])


def test_the_client_finds_and_erases(sqlite_url):
    with serving(sqlite_url) as api, Trodden(api.url) as client:
        for user in ("..", 7, "line\nbreak"):
            client.report("t", A, success=True, user=user)
            client.flush()
            assert (
                len(list(client.outcomes("t", user=user, success=True, since=datetime.now() - timedelta(1))))
                == 1
            )
            assert client.erase_user(user)["outcomes"] == 1
        api.put_task(paths=[A])
        client.erase_run(Led(api).started["id"])
        assert (list(client.outcomes("t")), api.items("/v1/runs")) == ([], [])
