"""What `trodden serve` refuses, and what it logs."""

import logging
import os
from unittest import mock

import orjson
import pytest
from typer.testing import CliRunner

from tests.production.fleet import ADMIN_KEY, bearer, log_lines, redis_state
from tests.support.api import A, Api, ok, runs
from tests.support.servers import free_port, wait_for
from trodden.cli.main import app
from trodden.server.logs import JsonLines, PlainLines


class Listening(Exception):
    pass


@pytest.fixture
def try_serving(monkeypatch):
    """Runs the command up to the point where it would bind, and never binds."""
    monkeypatch.setattr("trodden.cli.serving._listen", mock.Mock(side_effect=Listening))

    def run(*flags, **variables):
        with mock.patch.dict(os.environ, variables):
            return CliRunner().invoke(app, ["serve", *flags])

    return run


def assert_refused(result, *words):
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code == 1
    for word in words:
        assert word in result.stderr
    assert "hunter2" not in result.output


def test_several_workers_need_postgres(try_serving, sqlite_url):
    assert_refused(
        try_serving("--database", sqlite_url, "--workers", "2"), "SQLite takes one", "postgresql://"
    )


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_is_served_without_a_key(try_serving, sqlite_url, host):
    assert_refused(try_serving("--database", sqlite_url, "--host", host), "no key", "trodden keys create")


def test_a_key_allows_any_address(try_serving, sqlite_url):
    flags = ("--database", sqlite_url, "--host", "0.0.0.0")
    assert isinstance(try_serving(*flags, TRODDEN_ADMIN_KEY=ADMIN_KEY).exception, Listening)
    CliRunner().invoke(app, ["keys", "create", "--role", "viewer", "--database", sqlite_url])
    assert isinstance(try_serving(*flags).exception, Listening)


@pytest.mark.parametrize(
    ("variable", "value", "mend"),
    [
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{port}/db", "Cannot open the database"),
        ("DATABASE_URL", "postgresql://me:a@hunter2@127.0.0.1:{port}/db", "%40"),
        ("DATABASE_URL", "postgresql://me:a@127.0.0.1:{port}/hunter2@127.0.0.1/db", "%40"),
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{port},127.0.0.1:{port}/db", "Cannot open"),
        ("DATABASE_URL", "postgresql://me:a@hunter2@127.0.0.1:{port},127.0.0.1:{port}/db", "%40"),
        ("DATABASE_URL", "postgresql://me:a,hunter2/db", "cannot be read"),
        ("DATABASE_URL", "postgresql://127.0.0.1:{port}/db?password=a@hunter2", "Cannot open"),
        ("DATABASE_URL", "postgresql://me:hunter2@/db?host=127.0.0.1&port={port},{port}", "Cannot open"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1:{port}/db", "not supported"),
        ("DATABASE_URL", "hunter2", "cannot be read"),
        ("DATABASE_URL", "sqlite://", "would lose every outcome"),
        ("REDIS_URL", "http://:hunter2@127.0.0.1:{port}", "redis://HOST"),
        ("ADMIN_KEY", "hunter2", "TRODDEN_ADMIN_KEY"),
        ("POLL_SECONDS", "inf", "TRODDEN_POLL_SECONDS"),
    ],
)
def test_bad_configuration_is_explained_without_its_secrets(try_serving, sqlite_url, variable, value, mend):
    variables = {"TRODDEN_DATABASE_URL": sqlite_url, f"TRODDEN_{variable}": value.format(port=free_port())}
    assert_refused(try_serving(**variables), mend)


def test_logs_are_structured_and_hold_no_secret(serve, postgres_url, redis):
    redis.start()
    redis.client.config_set("requirepass", "redis-hunter2")
    server = serve(
        postgres_url.replace("trodden@", "trodden:postgres-hunter2@"),
        TRODDEN_REDIS_URL=redis.url.replace("//", "//:redis-hunter2@"),
        TRODDEN_ADMIN_KEY=ADMIN_KEY,
        TRODDEN_LOG_REQUESTS="1",
    )
    api = Api(server.http)
    api.http.headers.update(bearer(ADMIN_KEY))
    wait_for(lambda: redis_state(api) == "connected")
    key = ok(api.http.post("/v1/keys", json={"role": "viewer"}))["key"]
    api.report(runs(A, 1))
    decision_id = api.get("/v1/recommend", task="t", user="private-user")["decision_id"]
    api.report({"decision_id": decision_id, "success": True})
    for secret in (key, decision_id, ADMIN_KEY):
        assert api.http.get(f"/{secret}?key={secret}", headers=bearer(secret + "x")).status_code == 401
        assert api.http.get(f"/v1/tasks/t/outcomes/{secret}").status_code in (404, 422)
    redis.stop()
    wait_for(lambda: redis_state(api) == "away")
    seen = api.http.get("/metrics").text
    server.stop()
    lines = log_lines(server)
    assert all({"time", "level", "logger", "pid", "message"} <= line.keys() for line in lines)
    assert any((line.get("route"), line.get("status")) == ("/v1/recommend", 200) for line in lines)
    assert any("Redis is away" in line["message"] for line in lines)
    for secret in ("hunter2", ADMIN_KEY, key, decision_id, "private-user"):
        assert secret not in server.log + seen


@pytest.mark.parametrize("formatter", [JsonLines(), PlainLines()])
def test_a_secret_in_a_librarys_error_is_masked(formatter):
    said = f"redis://:hunter2@host password=hunter2 Bearer hunter2 trd_hunter2{'x' * 30} \ud800"
    fields = {"msg": said, "exc_info": (ValueError, ValueError(said), None), "url": said}
    line = formatter.format(logging.makeLogRecord(fields))
    assert "hunter2" not in line
    assert "redis://***@host" in orjson.dumps(line).decode()
