"""`retain_days`. The tests move time by calling the background job with a time of their own."""

import asyncio
import json
import random
import re
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from sqlalchemy import update

from tests.retention.looking import DAY, dump, erase, known, learned, save_all, sql, trim
from tests.runs.leading import Led
from tests.support.api import A, B, iso, ok, problem, running, runs
from tests.support.pages import submit, visit, words
from tests.support.servers import wait_for
from trodden.domain.errors import Problem, unavailable
from trodden.retention import trimming
from trodden.retention.anonymity import Anonymiser
from trodden.state.base import Base
from trodden.storage import tables

LEARNERS = ("auto", "contextual")
SUITS = {"pdf": A, "html": B}


def history(count, days_ago, prefix="old", personal=True, seed=0):
    """Each format has a path that suits it."""
    chance, made = random.Random(seed), []
    for n in range(count):
        kind, path = chance.choice(list(SUITS)), chance.choice([A, B])
        outcome = {"task": "t", "id": f"{prefix}-{n}", "path": path, "context": {"format": kind}}
        outcome |= {"success": chance.random() < (0.9 if SUITS[kind] == path else 0.2), "cost": 0.01}
        outcome |= {"at": iso(time.time() - days_ago * DAY + n), "latency_ms": 100 + n % 7}
        if personal:
            user = f"{prefix}-user-{n % 20}"
            outcome["context"] |= {"email": f"{user}@example.com", "phone": 447_700_900_100 + n % 20}
            outcome |= {"user": user, "job": f"{prefix}-job-{n}", "text": f"Write to {user}"}
            if not outcome["success"]:
                outcome["steps"] = [{"name": path[0], "error": f"No box for {prefix}{'x' * (n % 20)}"}]
        made.append(outcome)
    return made


def listed(api):
    return [item["id"] for item in api.items("/v1/tasks/t/outcomes")]


def lose_what_is_disposable(api):
    for table in ("snapshots", "checkpoints"):
        sql(api, f"DELETE FROM {table}")


@pytest.fixture(autouse=True)
def _no_trimming_meanwhile(request, monkeypatch):
    if "background" not in request.node.name:
        monkeypatch.setattr(trimming.Trimmer, "tend", lambda _: asyncio.sleep(3600))


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(trimming, "ROWS_AT_ONCE", 150)
    monkeypatch.setattr("trodden.storage.log.TAIL_ROWS", 170)


def test_old_outcomes_go_and_name_nobody_and_what_they_taught_stays(stored, database_url, small_pages):
    stored.put_task(retain_days=30, keep_text=True, cost_weight=0.1, paths=[A, B])
    stored.report(history(300, 20, "zelda") + history(4, 1, "young"))
    ok(stored.http.patch("/v1/tasks/t/outcomes/zelda-1", json={"reward": 0.5}))
    ok(stored.http.delete("/v1/tasks/t/outcomes/zelda-2"))
    ok(stored.http.patch("/v1/tasks/t/outcomes/young-1", json={"reward": 0.5}))
    # History that was imported after younger outcomes.
    stored.report(history(10, 21, "zelda-late"))
    counts = {path: (item["runs"], item["successes"]) for path, item in known(stored, *LEARNERS)[1].items()}
    trim(stored, 15)

    after = known(stored, *LEARNERS)
    save_all(stored)
    dumped = dump(database_url, stored.service.signer)
    assert "zelda" not in dumped
    assert "447700900119" not in dumped
    assert listed(stored) == [f"young-{n}" for n in (3, 2, 1, 0)]
    assert sql(stored, "SELECT min(seq) FROM log") == [(302,)]
    assert {path: (item["runs"], item["successes"]) for path, item in after[1].items()} == counts
    assert after[0]["outcomes"] == stored.items("/v1/tasks")[0]["outcomes"] == 313
    lose_what_is_disposable(stored)
    with running(database_url) as fresh:
        assert known(fresh, *LEARNERS) == after
        for kind, path in SUITS.items():
            assert fresh.recommend(context={"format": kind})["path"] == path


def test_without_anything_personal_a_trim_changes_no_figure_and_no_learner(api, sqlite_url, small_pages):
    api.put_task(paths=[A, B], baseline={"paths": [A], "share": 0.5}, goal={"min_success": 0.6}, attempts=2)
    chance = random.Random(1)
    for n in range(160):
        asked, at = {"context": {"format": chance.choice(list(SUITS))}, "job": str(n)}, time.time()
        for _ in range(2):
            answer = api.recommend(**asked)
            worked = chance.random() < (0.9 if SUITS[asked["context"]["format"]] == answer["path"] else 0.3)
            told = {
                "success": worked,
                "cost": 0.01 * (1 + n % 3),
                "at": iso(at - (20 if n < 130 else 1) * DAY),
            }
            api.report({"decision_id": answer["decision_id"], **told})
            if worked:
                break
            asked["tried"] = [answer["path"]]
    api.put_task(retain_days=30)
    api.lock(B, k=0.5)

    def figures(api):
        return [*known(api, *LEARNERS, "next", "recency"), api.get("/v1/tasks/t/gain")]

    before = figures(api)
    assert before[0]["goal_status"]["success"] > 0
    assert min(before[-1]["jobs"].values()) > 50
    trim(api, 15)
    assert len(listed(api)) < 60
    assert figures(api) == before
    trim(api, 40)
    assert (listed(api), sql(api, "SELECT kind FROM log")) == ([], [("rewrite",)])
    lose_what_is_disposable(api)
    with running(sqlite_url) as fresh:
        assert figures(fresh) == before


def test_the_servers_default_trims_in_the_background_and_replicas_agree(postgres_url):
    with running(postgres_url, retain_days=10) as one, running(postgres_url, retain_days=10) as two:
        one.put_task("kept", retain_days=100)
        one.report(history(5, 1, "young"))
        known(two, "auto")
        one.report(history(100, 20) + runs(A, 1, task="kept", at=iso(time.time() - 20 * DAY)))
        wait_for(lambda: len(listed(two)) == 5 and sql(one, "SELECT 1 FROM tasks WHERE trimming") == [])
        wait_for(lambda: known(one, "auto") == known(two, "auto") and "old-user" not in learned(two, "auto"))
        assert two.get("/v1/tasks/t")["outcomes"] == 105
        assert re.search(r'name="retain_days"[^>]* placeholder="10', visit(two, "/tasks/t/settings").text)
        assert len(one.items("/v1/tasks/kept/outcomes")) == 1


@pytest.mark.parametrize("step", ["_expire", "_store"])
def test_a_trim_that_is_cut_short_loses_nothing_and_is_finished(api, sqlite_url, small_pages, step):
    api.put_task(retain_days=30)
    api.report(history(200, 20, personal=False))
    before, work, calls = known(api, "auto"), getattr(trimming, step), []

    def dying(*arguments):
        calls.append(arguments)
        done = work(*arguments)
        if len(calls) > 1:
            raise unavailable("The worker died before its commit.")
        return done

    with patch.object(trimming, step, dying), pytest.raises(Problem):
        trim(api, 15)
    with running(sqlite_url) as fresh:
        trim(fresh, 15 if step == "_expire" else 0)
        assert sql(fresh, "SELECT DISTINCT kind FROM log") == [("rewrite",)]
        assert known(fresh, "auto") == before


def test_a_correction_made_during_a_trim_is_not_lost(api):
    api.put_task(retain_days=30)
    api.report(runs(A, 1, id="x"))
    anonymous = trimming._anonymous

    def correcting(*arguments):
        ok(api.http.patch("/v1/tasks/t/outcomes/x", json={"success": False}))
        return anonymous(*arguments)

    with patch.object(trimming, "_anonymous", correcting):
        trim(api, 40)
    trim(api, 40)
    assert (listed(api), api.path(A)["runs"], api.path(A)["successes"]) == ([], 1, 0)


def test_beyond_the_horizon(api):
    api.put_task(retain_days=3, paths=[A, B])
    api.report(old := history(30, 2))
    run = Led(api, user="ann")
    run.finish()
    trim(api, 4)
    problem(api.http.patch("/v1/tasks/t/outcomes/old-1", json={"reward": 0}), 404, "trimmed")
    assert api.items("/v1/runs") == []
    visit(api, "/tasks/t/evaluation")
    assert "past their time" in words(visit(api, "/tasks/t/outcomes"))
    assert [
        json.loads(line)["settings"]["retain_days"] for line in api.http.get("/v1/export").iter_lines()
    ] == [3]
    assert api.report(old)["duplicates"] == 30
    # An erasure rebuilds the task on its base.
    api.report(history(3, 0, "young"))
    erase(api, "young-user-0")
    assert api.get("/v1/tasks/t")["outcomes"] == 33
    trim(api, 8)
    assert api.report(old[0])["accepted"] == 1


def test_a_damaged_outcome_does_not_hold_up_the_trim_and_a_damaged_base_is_not_passed_over(api, sqlite_url):
    api.put_task(retain_days=30)
    api.report(history(20, 20, personal=False))
    sql(api, "UPDATE log SET body = '{' WHERE seq = 5")
    trim(api, 15)
    assert (api.get("/v1/tasks/t")["outcomes"], sql(api, "SELECT kind FROM log")) == (19, [("rewrite",)])
    lose_what_is_disposable(api)
    sql(api, "UPDATE bases SET format = 99")
    with running(sqlite_url) as fresh:
        problem(fresh.http.get("/v1/tasks/t"), 500, "backup")


def test_only_what_several_users_share_is_kept():
    def outcome(user, **context):
        steps = [{"name": "fetch", "error": "Timeout"}, {"name": "parse", "error": f"Bad {user}"}]
        told = {"path": A, "success": False, "at": "", "steps": steps, "text": "Hi", "decision_id": "d"}
        return told | {"id": user, "user": user, "context": {"plan": "pro", "boss": "ann", **context}}

    ann = outcome("ann", city="Oslo", size=1234, own=5)
    witnesses = [ann] * 9 + [outcome("bob", city="Oslo", size=1), outcome("cy", size=2)]
    steps = [{"name": "fetch", "success": False, "error": "Timeout"}, {"name": "parse", "success": False}]
    kept = {"path": A, "success": False, "at": "", "steps": steps, "context": {"plan": "pro", "size": 1200}}
    assert (first := Anonymiser(witnesses)).anonymous(ann) == kept
    assert Anonymiser([ann], first.shared).anonymous(ann) == kept


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("base_format_*.zip")), ids=lambda f: f.stem
)
def test_a_stored_base_opens_even_if_its_learners_have_changed(file, api, sqlite_url, monkeypatch):
    """The file is the base that `history(300, 20)` left."""
    format = int(file.stem.rpartition("_")[2])
    seq = Base.decode(1, "t", format, file.read_bytes()).state.seq
    api.put_task(retain_days=30)
    api.report(runs(A, 1))
    trim(api, 40)
    row = {"seq": seq, "format": format, "state": file.read_bytes()}
    api.service.database.write_now(lambda db: db.execute(update(tables.bases).values(row)))
    for statement in (f"UPDATE tasks SET seq = {seq}, rewritten = 0", "DELETE FROM log"):
        sql(api, statement)
    for later in (False, True):
        lose_what_is_disposable(api)
        if later:
            monkeypatch.setattr("trodden_learners.auto.Auto.format", 99)
        with running(sqlite_url) as fresh:
            assert sum(path["runs"] for path in fresh.paths().values()) == 300
            for kind, path in SUITS.items():
                assert fresh.recommend(context={"format": kind})["path"] == path


def test_the_database_levels_off_under_steady_load(api, monkeypatch):
    """`benchmarks/retention.py` does the same at full size."""
    monkeypatch.setattr("trodden.state.recent.MAX_RUNS", 200)
    api.put_task(retain_days=40, k_window=100)
    # Only the rounds below may trim, since to the background job all of it is old.
    due = trimming._due
    monkeypatch.setattr(
        trimming, "_due", lambda db, days, now: due(db, days, now) * (now < time.time() - DAY)
    )
    rows, pages = [], []
    for day in range(0, 200, 10):
        api.report(history(60, 200 - day, f"day-{day}", seed=day))
        trim(api, day - 200)
        rows.append(sum(sql(api, f"SELECT count(*) FROM {table}")[0][0] for table in tables.metadata.tables))
        pages.append(sql(api, "PRAGMA page_count")[0][0])
    assert api.get("/v1/tasks/t")["outcomes"] == 1200
    assert max(rows[10:]) <= 1.02 * rows[10]
    assert pages[-1] <= 1.15 * pages[10]


def test_the_setting_is_checked_and_is_in_the_dashboard(api):
    problem(api.http.put("/v1/tasks/t", json={"retain_days": 0}), 422, "retain_days")
    api.put_task()
    assert submit(api, "/tasks/t/settings", retain_days="90").is_success
    assert api.items("/v1/tasks/t/audit")[0]["detail"] == {"retain_days": {"from": None, "to": 90}}
