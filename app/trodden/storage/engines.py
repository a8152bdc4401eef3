"""Opening SQLite or Postgres so that a commit is on disk and a dead server is noticed."""

import contextlib
import re
import sqlite3
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

# Threads for requests, and for keeping in step with other workers. Each has a connection.
CONNECTIONS, WATCHERS = 8, 2
_POSTGRES_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
    "application_name": "trodden",
    "client_encoding": "utf8",
}


class SetupError(Exception):
    """The server cannot start as configured. The message says what to change, and holds no password."""


def parse_url(text: str) -> URL:
    expected = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        url = _read_url(text)
    except (ArgumentError, ValueError):
        raise SetupError(f"The database URL cannot be read. Give {expected}.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        if "@" in f"{url.host}{url.database}":
            # The rest of the password was read as the address, which errors and logs would show.
            raise SetupError("The database URL has more than one '@'. In a password, write it as %40.")
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    if url.get_backend_name() != "sqlite":
        raise SetupError(f"{url.get_backend_name()!r} databases are not supported. Give {expected}.")
    if url.database in (None, "", ":memory:"):
        raise SetupError("An SQLite database in memory would lose every outcome. Give sqlite:///FILE.")
    return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _read_url(text: str) -> URL:
    """SQLAlchemy's reading, which takes libpq's lists of hosts and socket folders only in the query."""
    if not text.startswith("postgres"):
        return make_url(text)
    # An '@' in the query would be taken for the end of a password.
    text = re.sub(r"/[^/?@]*\?\w+=.*", lambda query: query[0].replace("@", "%40"), text)
    parts = re.fullmatch(r"([^/]*//(?:.*@)?)([^/?@]*[,%][^/?@]*)([^@]*)", text)
    url = make_url(parts[1] + parts[3] if parts else text)
    if parts:
        places = [make_url(f"postgresql://{place}") for place in parts[2].split(",")]
        hosts = ",".join(unquote(place.host or "") for place in places)
        url = url.update_query_dict({"host": hosts, "port": ",".join(str(p.port or "") for p in places)})
    hosts, port = str(url.query.get("host", "")), url.query.get("port")
    if isinstance(port, str) and port.isdecimal():
        url = url.update_query_dict({"port": ",".join([port] * (hosts.count(",") + 1))})
    return url


def describe(url: URL) -> str:
    """The database's address, without credentials."""
    if url.drivername == "sqlite":
        return f"sqlite:///{url.database}"
    place = {name: url.query[name] for name in ("host", "port") if url.query.get(name)}
    return unquote(str(URL.create("postgresql", None, None, url.host, url.port, url.database, place)))


def open_engine(url: URL) -> Engine:
    # Parameters stay out of errors, since errors are logged.
    engine = create_engine(
        url, pool_size=CONNECTIONS + WATCHERS, max_overflow=0, pool_timeout=10, hide_parameters=True
    )
    if url.drivername == "sqlite":
        file = Path(url.database or "")
        file.parent.mkdir(parents=True, exist_ok=True)
        # It holds the secret that signs decisions. SQLite gives its side files the same mode.
        with contextlib.suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
    else:
        event.listen(engine, "connect", _prepare_postgres)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None
    # One damaged row must not fail the query that reads it among the others.
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    for pragma in ("busy_timeout=10000", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
    # The switch to WAL ignores the busy timeout when two processes open a new file together.
    for tries_left in reversed(range(100)):
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if not tries_left or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads and then writes would fail at once if another writer came between.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _prepare_postgres(connection: Any, record: Any) -> None:
    query = "SELECT pg_backend_pid(), current_setting('synchronous_commit')"
    backend, synchronous = connection.execute(query).fetchone()
    # A frozen worker must not hold a task's row against the others for ever.
    settings = ["idle_in_transaction_session_timeout = '60s'"]
    if synchronous == "off":
        settings.append("synchronous_commit = on")
    # Whatever the server's default: a writer that waited for a row must see what was committed meanwhile.
    isolation = "transaction_isolation = 'read committed'"
    if backend == connection.info.backend_pid:
        connection.execute(";".join(f"SET {each}" for each in (f"default_{isolation}", *settings)))
    else:
        # A pooler makes up the process id that it announces. It may give each transaction another session.
        connection.prepare_threshold = None
        record.info["settings"] = ";".join(f"SET LOCAL {each}" for each in (isolation, *settings))
    connection.commit()


def begin(connection: Connection) -> None:
    """Behind a pooler, gives a transaction the settings that a direct connection has for good."""
    if settings := connection.info.get("settings"):
        connection.exec_driver_sql(settings)
