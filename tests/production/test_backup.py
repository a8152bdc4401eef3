"""The manual's own backup and restore commands."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.conftest import require
from tests.production.fleet import ADMIN_KEY, bearer, counts
from tests.support.api import A, B, running, runs
from tests.support.servers import clean_environment, postgres_binaries
from trodden.config import Config

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def test_the_manual_lists_every_setting():
    listed = re.findall(r"^\| `TRODDEN_(\w+)`", MANUAL, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Config.model_fields)


def back_up_and_restore(programs, source, target, folder, **variables):
    commands = re.findall(rf"^(?:{programs}) .*", MANUAL, re.MULTILINE)

    def run(command):
        subprocess.run(command, shell=True, check=True, cwd=folder, env=clean_environment(**variables))

    with running(source, admin_key=ADMIN_KEY) as api:
        api.http.headers.update(bearer(ADMIN_KEY))
        api.put_task(paths=[A, B], cost_weight=0.5)
        api.report(runs(A, 8, 2))
        api.lock(B)
        decision_id, exported = api.recommend()["decision_id"], api.http.get("/v1/export").text
        run(commands[0])
        api.report(runs(A, 5) + runs(A, 1, task="later"))
    run(commands[1])
    with running(target) as api:
        assert api.http.get("/v1/tasks").status_code == 401
        api.http.headers.update(bearer(ADMIN_KEY))
        assert api.http.get("/v1/export").text == exported
        assert api.actions() == ["task.created", "lock.set"]
        api.report([{"decision_id": decision_id, "success": True}, *runs(B, 1, task="new")])
        assert counts(api) == {tuple(A): (10, 8), tuple(B): (1, 1)}
        assert [task["name"] for task in api.items("/v1/tasks")] == ["new", "t"]


def test_sqlite(sqlite_url, tmp_path):
    require(shutil.which("sqlite3"), "sqlite3")
    back_up_and_restore("sqlite3", sqlite_url, sqlite_url, tmp_path, FILE=str(tmp_path / "trodden.db"))


def test_postgres(postgres, tmp_path):
    source, target = postgres.new_database(), postgres.new_database()
    variables = {"TRODDEN_DATABASE_URL": source, "NEW_DATABASE_URL": target}
    path = f"{postgres_binaries()}{os.pathsep}{os.environ['PATH']}"
    back_up_and_restore("pg_dump|pg_restore", source, target, tmp_path, PATH=path, **variables)
