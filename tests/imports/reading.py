"""`trodden import` and `export` in this process, against a stand-in that keeps what it is sent."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from trodden.cli.main import app


class Result(NamedTuple):
    outcomes: list
    bad: list
    notes: str


class Unreadable(Exception):
    """The command refused the whole file."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        outcomes = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.outcomes += outcomes
        self.answer(json.dumps({"accepted": len(outcomes), "duplicates": 0}))

    def do_GET(self):
        self.answer(self.server.export if self.path.startswith("/v1/export") else '{"items":[],"next":null}')

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@cache
def _server():
    server = HTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _trodden(*arguments, input=None):
    url = f"http://127.0.0.1:{_server().server_port}"
    # Loading the usual certificates would take most of each command's time.
    variables = {"SSL_CERT_FILE": None, "SSL_CERT_DIR": str(Path(__file__).parent)}
    return CliRunner().invoke(app, [*arguments, "--url", url], input, variables, catch_exceptions=False)


def check(content, **options):
    """Each option is a flag, given once for each item of a list."""
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    outcomes = _server().outcomes = []
    result = _trodden("import", "-", "--skip-bad", *flags, input=content)
    if result.exit_code:
        assert (result.exit_code, outcomes) == (1, [])
        raise Unreadable(result.stderr)
    lines = result.stderr.splitlines()
    bad, notes = ([line[3:] for line in lines if line.startswith(mark)] for mark in ("-, ", "-: "))
    return Result(outcomes, bad, " ".join(notes))


def read(content, **options):
    result = check(content, **options)
    assert result.bad == []
    return result.outcomes


def refusal(content, *flags):
    result = _trodden("import", "-", *flags, input=content)
    assert result.exit_code == 1
    return result.stderr


def exported_as_csv(records):
    _server().export = "".join(f"{json.dumps(record)}\n" for record in records)
    return _trodden("export", "--format", "csv").stdout_bytes
