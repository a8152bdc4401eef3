"""Real processes fail under concurrent writes. Every acknowledged outcome must be there exactly once."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from tests.conftest import require
from tests.production.fleet import (
    Traffic,
    counts,
    each_worker,
    frozen,
    log_lines,
    metric,
    redis_state,
    started,
    worker_pids,
)
from tests.support import servers
from tests.support.api import A, Api, B, ok, problem, running, runs
from tests.support.servers import wait_for
from trodden.storage.database import SILENCE_SECONDS


def assert_try_again(response, *words):
    problem(response, 503, *words)
    assert int(response.headers["retry-after"]) >= 1


def warned_of_the_database(api):
    return any("database is away" in warning for warning in api.recommend()["warnings"])


def test_four_servers_start_at_once_on_an_empty_database(serve, postgres_url):
    fleet = started(serve, 4, postgres_url)
    with Traffic([server.url for server in fleet]) as traffic:
        traffic.flow(100)
        traffic.assert_counted_once([Api(server.http) for server in fleet])
    assert set(traffic.statuses) == {200}


def test_a_killed_worker_is_replaced_and_metrics_stay_right(serve, postgres_url):
    server = serve(postgres_url, "--workers", 2)
    pids = worker_pids(server, 2)
    doomed, survivor = each_worker(server, pids)
    for api, times in ((doomed, 3), (survivor, 4)):
        api.report(runs(A, times))
        for _ in range(times):
            api.recommend()
    for api in (doomed, survivor):
        assert metric(api, "trodden_outcomes_total", result="accepted") == 7
        assert metric(api, "trodden_request_seconds_count", route="/v1/recommend", status="200") == 7
    wait_for(lambda: metric(survivor, "trodden_workers") == 2)
    with Traffic([server.url], writers=6) as traffic:
        traffic.flow()
        os.kill(pids[0], signal.SIGKILL)
        traffic.flow()
        replacement = worker_pids(server, 3)[-1]
        apis = each_worker(server, [pids[1], replacement])
        traffic.assert_counted_once(apis)
    for api in apis:
        assert metric(api, "trodden_decisions_total", learner="auto", mode="learned") == 7
        assert metric(api, "trodden_workers") == 2
        api.http.close()


def test_a_killed_server_loses_nothing_on_sqlite(serve, sqlite_url):
    server = serve(sqlite_url)
    with Traffic([server.url]) as traffic:
        traffic.flow()
        server.restart_after_kill()
        traffic.assert_counted_once([Api(server.http)])
    assert traffic.statuses["broken"]


def test_postgres_restarts_and_crashes(serve):
    require(servers.postgres_binaries(), "Postgres")
    with servers.Postgres(fsync=False) as postgres:
        fleet = started(serve, 2, postgres.new_database())
        apis = [Api(server.http) for server in fleet]
        apis[0].report(runs(A, 3))
        assert not any(map(warned_of_the_database, apis))
        with Traffic([server.url for server in fleet]) as traffic:
            for mode in ("fast", "immediate"):
                traffic.flow()
                postgres.stop(mode)
                for api in apis:
                    wait_for(lambda api=api: warned_of_the_database(api))
                    assert_try_again(api.http.post("/v1/outcomes", json=runs(B, 1)))
                    assert_try_again(api.http.get("/v1/recommend?task=not-in-memory"))
                    assert_try_again(api.http.get("/readyz"))
                    assert api.get("/healthz")
                    assert metric(api, "trodden_workers_without_database") == 1
                postgres.start()
                for api in apis:
                    wait_for(lambda api=api: api.http.get("/readyz").status_code == 200)
                    assert not warned_of_the_database(api)
            traffic.assert_counted_once(apis)
        assert set(traffic.statuses) == {200, 503}
        assert [counts(api) for api in apis] == [{tuple(A): (3, 3)}] * 2


def test_a_frozen_database_is_noticed_and_writes_are_refused(postgres, postgres_url, monkeypatch):
    # So that only the database's silence can end a wait.
    monkeypatch.setattr("trodden.storage.database.PATIENCE_SECONDS", 3600)
    postmaster = int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0])
    backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
    late = runs(A, 1, id="late")
    with (
        running(postgres_url) as api,
        ThreadPoolExecutor(2) as threads,
        psycopg.connect(postgres_url) as blocker,
    ):
        api.report(runs(A, 1))
        blocker.execute("SELECT FROM tasks FOR UPDATE")
        waiting = [threads.submit(api.http.post, "/v1/outcomes", json=late)]
        waiting.append(threads.submit(api.http.put, "/v1/tasks/t", json={"k_window": 100}))
        wait_for(lambda: waiting_for_locks(postgres_url) == 2)
        with frozen([postmaster]), frozen([pid for (pid,) in blocker.execute(backends)]):
            for request in waiting:
                assert_try_again(request.result(20))
            assert warned_of_the_database(api)
            assert_try_again(api.http.post("/v1/outcomes", json=runs(B, 1)))
            assert_try_again(api.http.get("/readyz"))
        blocker.rollback()
        wait_for(lambda: not warned_of_the_database(api))
        # The write that had begun commits after its 503, and sending it again adds nothing.
        wait_for(lambda: counts(api) == {tuple(A): (2, 2)})
        assert api.report(late)["duplicates"] == 1


def test_a_write_that_outlasts_the_allowed_silence_succeeds_while_the_database_answers(postgres_url):
    slow = f"BEGIN PERFORM pg_sleep({SILENCE_SECONDS + 1}); RETURN NULL; END"
    with running(postgres_url) as api, psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS '{slow}'")
        connection.execute("CREATE TRIGGER slow AFTER INSERT ON log EXECUTE FUNCTION slow()")
        assert api.report(runs(A, 1))["accepted"] == 1


def test_redis_comes_late_is_flushed_and_restarts(serve, postgres_url, redis):
    fleet = started(serve, 2, postgres_url, "--redis", redis.url)
    here, there = apis = [Api(server.http) for server in fleet]
    here.put_task(paths=[A, B])

    def assert_in_step(state, path):
        wait_for(lambda: [redis_state(api) for api in apis] == [state] * 2, f"Redis to be {state}")
        assert there.get("/readyz")["status"] == ("degraded" if state == "away" else "ready")
        assert metric(there, "trodden_workers_without_redis") == (state == "away")
        here.lock(path)
        wait_for(lambda: (there.get("/v1/tasks/t")["lock"] or {}).get("path") == path)
        traffic.flow()

    with Traffic([server.url for server in fleet]) as traffic:
        assert_in_step("away", A)
        redis.start()
        assert_in_step("connected", B)
        assert redis.client.dbsize() == 0
        redis.client.flushall()
        assert_in_step("connected", A)
        redis.stop()
        assert_in_step("away", B)
        redis.start()
        assert_in_step("connected", A)
        traffic.assert_counted_once(apis)
    assert set(traffic.statuses) == {200}


def test_hints_missed_while_redis_was_away_are_made_up_for(postgres_url, redis):
    with (
        running(postgres_url) as here,
        running(postgres_url, redis_url=redis.url, poll_seconds=3600) as there,
    ):
        there.put_task(paths=[A, B])
        here.lock(B)
        redis.start()
        wait_for(lambda: there.recommend()["mode"] == "locked")


def test_a_full_queue_answers_503_and_stores_nothing_of_it(postgres_url):
    with running(postgres_url, max_queued_outcomes=10) as api, ThreadPoolExecutor(2) as threads:
        api.put_task(paths=[A, B])
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute("SELECT FROM tasks FOR UPDATE")
            waiting = [threads.submit(api.report, runs(A, 4)) for _ in range(2)]
            wait_for(lambda: metric(api, "trodden_queued_outcomes") == 8)
            assert_try_again(api.http.post("/v1/outcomes", json=runs(B, 3)), "queue is full")
            assert api.recommend()["warnings"] == []
        assert [receipt.result()["accepted"] for receipt in waiting] == [4, 4]
        assert counts(api) == {tuple(A): (8, 8)}
        assert api.report(runs(B, 3))["accepted"] == 3


def test_requests_stuck_in_the_database_do_not_stop_a_worker_keeping_in_step(postgres_url):
    with running(postgres_url) as here, running(postgres_url) as there, ThreadPoolExecutor(12) as threads:
        there.put_task(paths=[A, B])
        there.put_task("held", paths=[A])
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute("SELECT FROM tasks WHERE name = 'held' FOR UPDATE")
            stuck = [threads.submit(there.put_task, "held", k_window=100 + n) for n in range(12)]
            wait_for(lambda: waiting_for_locks(postgres_url) == 8)
            here.lock(B)
            wait_for(lambda: there.recommend()["mode"] == "locked", seconds=20)
        assert all(change.result() for change in stuck)


def waiting_for_locks(url):
    query = (
        "SELECT count(*) FROM pg_stat_activity"
        " WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()[0]


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_what_is_under_way(serve, postgres_url, workers):
    server = serve(postgres_url, "--workers", workers)
    pids = worker_pids(server, workers)
    idle = each_worker(server, pids)
    idle[0].put_task(paths=[A])

    def is_closed(api):
        try:
            return api.http.get("/healthz", timeout=0.2).is_error
        except httpx.TransportError:
            return True

    with ThreadPoolExecutor(1) as threads:
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute("SELECT FROM tasks FOR UPDATE")
            under_way = threads.submit(server.http.post, "/v1/outcomes", json=runs(A, 5))
            wait_for(lambda: waiting_for_locks(postgres_url))
            server.process.terminate()
            wait_for(lambda: all(map(is_closed, idle)), "the server to take no more requests")
            assert not under_way.done()
        assert ok(under_way.result())["accepted"] == 5
    assert server.process.wait(60) == 0
    assert {line["pid"] for line in log_lines(server) if line["message"] == "Worker stopped"} == set(pids)
    with psycopg.connect(postgres_url) as connection:
        saved = connection.execute("SELECT outcomes, snapshots.seq FROM tasks, snapshots").fetchall()
    assert saved == [(5, 6)]
