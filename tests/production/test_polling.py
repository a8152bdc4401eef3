"""A poll misses no change, and costs nothing for a task that has none."""

import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import Engine, event

from tests.production.fleet import counts
from tests.support.api import A, B, ok, running, runs
from tests.support.servers import postgres_binaries, wait_for
from trodden.domain.errors import Problem, unavailable
from trodden.storage import changes, log


def poll(api):
    api.http.portal.call(api.service.tasks.poll)


def rows_read(connection):
    ours = "pg_class WHERE relnamespace = 'public'::regnamespace"
    query = f"SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM {ours}"
    return connection.exec_driver_sql(query).scalar()


def test_an_idle_poll_costs_the_same_for_10_tasks_as_for_2000(database_url):
    def cost(api, held):
        for _ in range(2):
            api.report([run for n in range(held) for run in runs(A, 1, task=f"t{n}")])
        for name in {f"t{n}" for n in range(held)} - tasks.keys():
            api.recommend(name)
        poll(api)
        statements = []

        def note(connection, cursor, statement, parameters, *_):
            if "FROM changes" in statement or "tasks.id IN" in statement:
                statements.append((statement, parameters))

        event.listen(Engine, "before_cursor_execute", note)
        poll(api)
        event.remove(Engine, "before_cursor_execute", note)
        return statements, None if api.service.database.embedded else api.service.database.read_now(reads)

    def reads(connection):
        mark, _ = changes.since(connection, None)
        before = rows_read(connection)
        changes.since(connection, mark)
        return rows_read(connection) - before

    with running(database_url, poll_seconds=3600) as api:
        tasks = api.service.tasks.tasks
        few, many = cost(api, 10), cost(api, 2000)
        assert len(tasks) == 2000
    assert few == many
    assert len(few[0]) == 1


def test_a_change_that_commits_after_a_later_one_is_not_missed(postgres_url):
    with running(postgres_url) as here, running(postgres_url, poll_seconds=3600) as there:
        there.report(runs(A, 1) + runs(A, 1, task="other"))
        assert counts(there) == counts(there, "other")
        with psycopg.connect(postgres_url) as slow:
            slow.execute("DELETE FROM tasks WHERE name = 'other'")
            here.report(runs(B, 1))
            poll(there)
            wait_for(lambda: tuple(B) in counts(there))
            ok(there.http.get("/v1/tasks/other"))
        poll(there)
        assert there.http.get("/v1/tasks/other").status_code == 404


def test_what_a_failed_poll_found_is_followed_by_the_next(database_url, monkeypatch):
    def fail(*_):
        raise unavailable("It has gone.")

    with running(database_url) as here, running(database_url, poll_seconds=3600) as there:
        there.put_task(paths=[A, B])
        poll(there)
        here.lock(B)
        with monkeypatch.context() as broken:
            broken.setattr(log, "news", fail)
            with pytest.raises(Problem):
                poll(there)
        poll(there)
        wait_for(lambda: there.recommend()["mode"] == "locked")


def test_a_restored_database_is_noticed(database_url, tmp_path):
    def copy(restore):
        if database_url.startswith("sqlite"):
            files = database_url.removeprefix("sqlite:///"), tmp_path / "backup"
            with (
                closing(sqlite3.connect(files[restore])) as source,
                closing(sqlite3.connect(files[not restore])) as to,
            ):
                source.backup(to)
        else:
            program, *flags = ("pg_restore", "--clean", "-1") if restore else ("pg_dump", "-Fc", "-f")
            command = [postgres_binaries() / program, "-d", database_url, *flags, tmp_path / "backup"]
            subprocess.run(command, check=True)

    with running(database_url, poll_seconds=3600) as api:
        api.report(runs(A, 2))
        copy(restore=False)
        api.report(runs(B, 3))
        poll(api)
        assert len(counts(api)) == 2
        copy(restore=True)
        poll(api)
        assert counts(api) == {tuple(A): (2, 2)}
