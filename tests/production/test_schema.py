"""Migrations, and opening a database."""

import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from urllib.parse import quote

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

import trodden.web.app  # noqa: F401  Every feature's tables are registered by importing it.
from tests.conftest import require
from tests.production.fleet import Traffic, started
from tests.support.api import A, Api, ok, running, runs
from tests.support.servers import PGBOUNCER, free_port, pooled, wait_for
from trodden.storage.database import Database
from trodden.storage.engines import SetupError, describe
from trodden.storage.global_version import signing_secret
from trodden.storage.tables import metadata


@pytest.mark.filterwarnings("ignore:Computed default on log")
def test_the_migrations_make_the_tables_that_the_code_uses(database_url):
    def differences(connection):
        options = {"compare_type": True, "compare_server_default": True}
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    database = Database(database_url)
    assert database.read_now(differences) == []
    database.close()


def test_a_newer_schema_is_refused(database_url):
    database = Database(database_url)
    database.write_now(lambda db: db.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    database.close()
    with pytest.raises(SetupError, match=r"'9999', from a newer Trodden.*Upgrade Trodden"):
        Database(database_url)


def test_openers_of_an_empty_database_agree_on_its_secret(database_url):
    with ThreadPoolExecutor(4) as threads:
        databases = list(threads.map(Database, [database_url] * 4))
    assert len({database.read_now(signing_secret) for database in databases}) == 1
    for database in databases:
        database.close()


def test_only_its_owner_can_read_a_new_sqlite_database(api, tmp_path):
    api.report(runs(A, 1))
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("trodden.db*")} == {0o600}


def alter(url, setting):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")


@pytest.mark.parametrize("pooler", [False, True])
def test_a_servers_defaults_cannot_weaken_a_commit(postgres, postgres_url, pooler):
    require(PGBOUNCER or not pooler, "PgBouncer")
    alter(postgres_url, "synchronous_commit = off")
    alter(postgres_url, "default_transaction_isolation = 'repeatable read'")
    names = "synchronous_commit", "transaction_isolation", "idle_in_transaction_session_timeout"
    query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    with (
        pooled(postgres, postgres_url) if pooler else nullcontext(postgres_url) as url,
        closing(Database(url)) as database,
        psycopg.connect(url) as other,
    ):
        # It takes the session that the database was opened on.
        assert other.execute(query).fetchone() == ("off", "repeatable read", "0")
        for _ in range(8):
            settings = database.write_now(lambda db: db.execute(text(query)).one())
            assert settings == ("on", "read committed", "1min")
        prepared = database.read_now(
            lambda db: db.scalar(text("SELECT count(*) FROM pg_prepared_statements"))
        )
        assert bool(prepared) != pooler


def test_replicas_work_behind_a_pooler_in_transaction_mode(serve, postgres, postgres_url):
    require(PGBOUNCER, "PgBouncer")
    with pooled(postgres, postgres_url) as url:
        fleet = started(serve, 2, url)
        with Traffic([server.url for server in fleet]) as traffic:
            traffic.flow(600)
            traffic.assert_counted_once([Api(server.http) for server in fleet])
        assert set(traffic.statuses) == {200}
        assert not any('"error"' in server.log.lower() for server in fleet)


@pytest.mark.parametrize(
    "form",
    [
        "trodden:hunter2@127.0.0.1:{dead},127.0.0.1:{port}/{name}?target_session_attrs=read-write",
        "trodden:a,b/hunter2%40@{socket}:{port}/{name}",
        "trodden@{socket}-gone:{port},{socket}:{port}/{name}?password=a@hunter2",
        "/{name}?host={socket}-gone,{socket}&port={port}&user=trodden&password=hunter2",
        "trodden@127.0.0.1:{port}/{name}?password=a@hunter2",
    ],
)
def test_libpqs_urls_reach_the_database_from_the_server_and_from_an_evaluation(postgres, postgres_url, form):
    name, socket = postgres_url.rpartition("/")[2], quote(str(postgres.folder), safe="")
    with running(
        "postgresql://" + form.format(name=name, socket=socket, port=postgres.port, dead=free_port())
    ) as api:
        api.report(runs(A, 3))
        assert ok(api.http.post("/v1/tasks/t/evaluate", json={"learners": ["ucb"]}))["items"]
        shown = describe(api.service.database.url)
        assert str(postgres.port) in shown
        assert "hunter2" not in shown


def test_a_database_that_takes_no_writes_says_why_in_the_log(postgres_url, caplog):
    with running(postgres_url) as api, psycopg.connect(postgres_url, autocommit=True) as connection:
        api.report(runs(A, 1))
        alter(postgres_url, "default_transaction_read_only = on")
        connection.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'trodden'"
        )
        assert api.http.post("/v1/outcomes", json=runs(A, 1)).status_code == 503
        wait_for(lambda: "read-only transaction" in caplog.text, seconds=20)
        assert api.recommend()["path"] == A
