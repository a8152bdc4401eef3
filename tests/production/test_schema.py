"""Migrations, and opening a database."""

import stat
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

import trodden.web.app  # noqa: F401  Every feature's tables are registered by importing it.
from tests.support.api import A, running, runs
from tests.support.servers import wait_for
from trodden.storage.database import Database
from trodden.storage.engines import SetupError
from trodden.storage.global_version import signing_secret
from trodden.storage.tables import metadata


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


def test_a_servers_defaults_cannot_weaken_a_commit(postgres_url):
    alter(postgres_url, "synchronous_commit = off")
    alter(postgres_url, "default_transaction_isolation = 'repeatable read'")
    database = Database(postgres_url)
    query = text("SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')")
    assert database.write_now(lambda db: db.execute(query).one()) == ("on", "read committed")
    database.close()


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
