"""What a release stored opens in this one. `released/` has a database of each schema, and what it held.

Their keys and signing secrets were made for these files, and open nothing else.
"""

import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import MetaData, create_engine, select, text

from tests.retention.looking import erase, trim
from tests.support.api import ok, running, runs
from tests.support.browser import serving
from tests.support.pages import submit
from tests.support.servers import trodden
from trodden.storage.engines import open_engine, parse_url
from trodden.storage.migrate import migrate

DUMPS = sorted(Path(__file__).with_name("released").glob("*.sql"))


@contextmanager
def opened(dump, folder, change):
    held, file = json.loads(dump.with_suffix(".json").read_text()), folder / f"{len(change)}.db"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(dump.read_text() + change)
    with serving(f"sqlite:///{file}") as api:
        api.http.headers["Authorization"] = f"Bearer {held['key']}"
        yield api, held


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_released_snapshot_loads_and_knows_what_the_log_does(dump, tmp_path):
    known = []
    for change in ("DELETE FROM snapshots;", "UPDATE log SET body = '{', corrected = NULL;"):
        with opened(dump, tmp_path, change) as (api, _):
            known.append(
                [api.get("/v1/tasks/t"), api.paths(), api.steps(), api.get("/v1/tasks/t/learners/auto")]
            )
    from_the_log, from_the_snapshot = known
    assert from_the_snapshot == from_the_log
    assert from_the_log[0]["outcomes"] > 0


@pytest.mark.parametrize("snapshots", ["kept", "deleted"])
@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_released_database_opens_whole(dump, snapshots, tmp_path):
    with opened(dump, tmp_path, "DELETE FROM snapshots;" if snapshots == "deleted" else "") as (api, held):
        exported = [json.loads(line) for line in api.http.get("/v1/export").text.splitlines()]
        assert exported == held["export"]
        for path, expected in zip(api.paths().values(), held["paths"], strict=True):
            assert expected.items() <= path.items()
        assert api.actions() == held["actions"]
        assert api.recommend()["mode"] == "pinned"
        assert api.report({"decision_id": held["pending_decision"], "success": True})["accepted"] == 1
        again = trodden(
            "import", "-", "--url", api.url, input=json.dumps(held["imported_row"]), TRODDEN_KEY=held["key"]
        )
        assert again.stdout.startswith("0 new outcomes")


def restore(dump, url, folder):
    """The released schema by its own migrations, filled with the dump's rows."""
    with closing(sqlite3.connect(file := folder / "dump.db")) as database:
        database.executescript(dump.read_text())
    source, target, schema = create_engine(f"sqlite:///{file}"), open_engine(parse_url(url)), MetaData()
    with source.connect() as read, target.begin() as write:
        migrate(write, dump.stem)
        schema.reflect(write)
        for table in schema.sorted_tables:
            write.execute(table.delete())
            written = (column for column in table.c if column.computed is None)
            if rows := read.execute(select(*written)).mappings().all():
                write.execute(table.insert(), rows)
        if write.dialect.name == "postgresql":
            write.execute(text("SELECT setval(oid, 1000) FROM pg_class WHERE relkind = 'S'"))
    source.dispose()
    target.dispose()


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_released_database_is_migrated_and_has_what_came_later(dump, database_url, tmp_path):
    held = json.loads(dump.with_suffix(".json").read_text())
    restore(dump, database_url, tmp_path)
    with running(database_url) as api:
        api.http.headers["Authorization"] = f"Bearer {held['key']}"
        assert [json.loads(line) for line in api.http.get("/v1/export").text.splitlines()] == held["export"]
        outcomes = [line for line in held["export"] if line.get("task") == "t" and "type" not in line]
        user = next(line["user"] for line in outcomes if "user" in line)
        theirs = [line for line in outcomes if line.get("user") == user]
        assert api.items("/v1/tasks/t/outcomes", user=user) == theirs[::-1]
        erase(api, user)
        late = {"decision_id": held["pending_decision"], "success": True, "user": user}
        assert api.report(late)["duplicates"] == 1
        paths = api.paths()
        api.put_task(retain_days=1)
        trim(api, 2)
        assert (api.items("/v1/tasks/t/outcomes"), api.paths()) == ([], paths)
        assert api.get("/v1/tasks/t")["outcomes"] == len(outcomes) - len(theirs)
        api.report(runs(["new"], 100) + runs(["new"], 0, 8, failed_step=0))
        assert [alert["step"] for alert in api.items("/v1/alerts")] == ["new"]
        assert (
            api.report({"decision_id": held["pending_decision"], "success": True, "user": "new"})["accepted"]
            == 1
        )
        assert {key["tasks"] for key in api.items("/v1/keys")} == {None}
        team = ok(api.http.post("/v1/keys", json={"role": "admin", "tasks": ["other.*"]}))["key"]
        del api.http.headers["Authorization"]
        for key, is_seen in ((held["key"], True), (team, False)):
            assert ('href="/tasks/t"' in submit(api, "/sign-in", key=key).text) == is_seen
