"""Snapshots only save time: with one, without one or with a bad one, a task comes back the same."""

import random

import pytest
from sqlalchemy import delete, select, text, update

from tests.production.fleet import counts, metric
from tests.support.api import A, B, C, ok, running, runs
from tests.support.servers import wait_for
from trodden.state import archive
from trodden.state.task_state import FORMAT
from trodden.storage import tables
from trodden.storage.database import Database
from trodden_learners.registry import LEARNERS


def execute(url, statement):
    database = Database(url)
    try:
        return database.write_now(lambda db: r.all() if (r := db.execute(statement)).returns_rows else None)
    finally:
        database.close()


def live_through(api, seed):
    """Every kind of entry that a log can hold."""
    rng = random.Random(seed)
    api.put_task(paths=[A, B, C], cost_weight=rng.random(), k_window=rng.choice([50, 200]))
    outcomes = [
        {"task": "t", "path": rng.choice([A, B, C]), "user": rng.choice("uvw"), "cost": rng.random()}
        | {"context": {"size": rng.random(), "kind": rng.choice("xy")}}
        | rng.choice([{"success": True}, {"success": False, "failed_step": 1}, {"cancelled": True}])
        for _ in range(150)
    ]
    ids = api.report(outcomes)["ids"]
    api.lock(rng.choice([A, B]), k=0.5)
    ok(api.http.patch(f"/v1/tasks/t/outcomes/{ids[0]}", json={"path": C}))
    ok(api.http.delete(f"/v1/tasks/t/outcomes/{ids[1]}"))


def state_of(api):
    return [api.get("/v1/tasks/t"), api.paths(), api.steps(), api.get("/v1/tasks/t/learners/auto")]


def test_a_snapshot_and_its_tail_equal_a_full_replay(database_url):
    with running(database_url) as api:
        live_through(api, seed=1)
    [(seq, blob)] = execute(database_url, select(tables.snapshots.c.seq, tables.snapshots.c.state))
    with running(database_url) as api:
        live_through(api, seed=2)
        live = state_of(api)
    [(whole,)] = execute(database_url, select(tables.snapshots.c.state))
    for start in (update(tables.snapshots).values(seq=seq, state=blob), delete(tables.snapshots)):
        execute(database_url, start)
        with running(database_url) as api:
            assert state_of(api) == live
        [(rebuilt,)] = execute(database_url, select(tables.snapshots.c.state))
        assert archive.decode(rebuilt) == archive.decode(whole)


def test_a_snapshot_spares_reading_the_log_before_it(database_url):
    with running(database_url) as api:
        live_through(api, seed=1)
        live = state_of(api)
    execute(database_url, update(tables.log).values(body="{", corrected=None))
    with running(database_url) as api:
        assert state_of(api) == live


def test_every_learner_answers_after_a_restart(sqlite_url):
    with running(sqlite_url) as api:
        api.report(runs(A, 1) + runs(B, 0, 1))
        for name in LEARNERS:
            api.recommend(learner=name)
    with running(sqlite_url) as api:
        assert all(api.recommend(learner=name)["path"] in (A, B) for name in LEARNERS)
        assert counts(api) == {tuple(A): (1, 1), tuple(B): (1, 0)}


def _ahead_of_the_log(blob):
    state = archive.decode(blob)
    return {"seq": 99, "state": archive.encode(state | {"counts": [99, 99, 0]})}


DAMAGE = {
    "cut short": lambda blob: {"state": blob[: len(blob) // 2]},
    "one byte changed": lambda blob: {"state": blob[:42] + bytes([blob[42] ^ 1]) + blob[43:]},
    "a part missing": lambda blob: {"state": archive.encode({"counts": [4, 4, 0]})},
    "ahead of the log": _ahead_of_the_log,
    "another format": lambda _: {"format": FORMAT + 1, "seq": 99, "state": b"?"},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_snapshot_is_rebuilt(sqlite_url, damage):
    with running(sqlite_url) as api:
        api.report(runs(A, 3, 1))
    [(blob,)] = execute(sqlite_url, select(tables.snapshots.c.state))
    execute(sqlite_url, update(tables.snapshots).values(DAMAGE[damage](blob)))
    with running(sqlite_url) as api:
        assert counts(api) == {tuple(A): (4, 3)}
    [row] = execute(sqlite_url, select(tables.snapshots))
    assert (row.seq, row.format) == (4, FORMAT)
    assert archive.decode(row.state) == archive.decode(blob)


def test_a_corrupt_log_row_does_not_break_the_rest(database_url):
    bodies = ["'{broken'", "'[]'", """'{"path": 7}'"""]
    if database_url.startswith("sqlite"):
        bodies += ["CAST(x'fffe' AS TEXT)", "x'00ff'"]
    with running(database_url) as api:
        api.report(runs(B, len(bodies)) + runs(A, 3))
    for seq, body in enumerate(bodies, 1):
        execute(database_url, text(f"UPDATE log SET body = {body} WHERE seq = {seq}"))
    execute(database_url, delete(tables.snapshots))
    with running(database_url) as api:
        assert api.recommend()["path"] == A
        api.report(runs(A, 1))
        assert counts(api) == {tuple(A): (4, 4)}
        assert len(api.items("/v1/tasks/t/outcomes")) == 4
        assert api.http.get("/v1/export").text.count('"success"') == 4


def test_an_idle_task_is_evicted_and_comes_back(sqlite_url):
    with running(sqlite_url, idle_task_seconds=0.3) as api:
        api.report(runs(A, 3, 1))
        wait_for(lambda: metric(api, "trodden_tasks_in_memory") == 0)
        assert execute(sqlite_url, select(tables.snapshots.c.seq)) == [(4,)]
        assert counts(api) == {tuple(A): (4, 3)}


def test_the_least_lately_used_go_first_even_if_their_snapshots_fail(sqlite_url, monkeypatch):
    monkeypatch.setattr(archive, "encode", lambda _: 1 / 0)
    with running(sqlite_url, max_tasks_in_memory=2) as api:
        for task in "abcde":
            api.report(runs(A, 2, task=task))
        wait_for(lambda: set(api.service.tasks.tasks) == {"d", "e"})
        assert counts(api, "a") == {tuple(A): (2, 2)}


def test_tasks_are_evicted_to_stay_within_the_memory_limit(sqlite_url):
    with running(sqlite_url, max_task_memory_mb=1) as api:
        for task in "abc":
            api.report([{"task": task, "path": [f"step-{n}"], "success": True} for n in range(500)])
        wait_for(lambda: set(api.service.tasks.tasks) == {"c"})


def test_one_poll_follows_many_tasks(database_url):
    names = [f"task-{n}" for n in range(210)]
    with running(database_url) as here, running(database_url) as there:
        there.report([outcome for name in names for outcome in runs(A, 1, task=name)])
        here.report([outcome for name in names for outcome in runs(B, 1, 1, task=name)])
        wait_for(lambda: [task.state.outcomes for task in there.service.tasks.tasks.values()] == [3] * 210)
        assert counts(there, names[-1]) == {tuple(A): (1, 1), tuple(B): (2, 1)}
