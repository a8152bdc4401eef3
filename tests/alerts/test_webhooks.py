"""Webhooks, received on loopback and verified with the Standard Webhooks library."""

import base64
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sqlalchemy import func, select
from standardwebhooks import Webhook
from typer.testing import CliRunner

from tests.production.fleet import metric, started
from tests.support.api import A, Api, ok, running, runs
from tests.support.servers import wait_for
from trodden.alerts import outbox
from trodden.alerts.webhooks import inert
from trodden.cli.main import app
from trodden.storage.database import Database
from trodden.storage.tables import alert_messages

SECRET = "whsec_" + base64.b64encode(b"made for these tests, and no more").decode()


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook-password"
        self.received, self.statuses, self.answering = queue.Queue(), [], threading.Event()
        self.answering.set()

    def take(self):
        """The next message's id, and its verified body."""
        headers, body = self.received.get(timeout=60)
        return headers["webhook-id"], Webhook(SECRET).verify(body, headers)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.put((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.server.answering.wait(60)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receive():
    made = []

    def start():
        made.append(receiver := Receiver())
        threading.Thread(target=receiver.serve_forever, args=[0.02]).start()
        return receiver

    yield start
    for receiver in made:
        receiver.answering.set()
        receiver.shutdown()
        receiver.server_close()


def outage(task):
    return runs(A, 100, task=task) + runs(A, 0, 8, task=task, failed_step=0)


def told(receiver, count):
    """The next alerts, in however many messages they come."""
    alerts = []
    while len(alerts) < count:
        alerts += receiver.take()[1]["alerts"]
    return alerts


def unsent(database):
    return database.read_now(lambda db: db.scalar(select(func.count()).select_from(alert_messages)))


def test_two_replicas_tell_of_an_incident_once(serve, postgres_url, receive):
    receiver = receive()
    fleet = started(serve, 2, postgres_url, TRODDEN_ALERT_WEBHOOKS=receiver.url, TRODDEN_ALERT_SECRET=SECRET)
    here, there = (Api(server.http) for server in fleet)
    for task in "abc":
        here.report(runs(A, 100, task=task))
        there.recommend(task)
    here.report([run for task in "abc" for run in runs(A, 0, 8, task=task, failed_step=0)])
    opened = told(receiver, 3)
    assert sorted((alert["task"], alert["state"]) for alert in opened) == [(task, "open") for task in "abc"]
    assert [metric(api, "trodden_open_alerts") for api in (here, there)] == [3, 3]
    there.report([run for task in "abc" for run in runs(A, 20, task=task)])
    assert sorted((alert["id"], alert["state"]) for alert in told(receiver, 3)) == sorted(
        (alert["id"], "resolved") for alert in opened
    )
    database = Database(postgres_url)
    wait_for(lambda: not unsent(database))
    database.close()
    assert (receiver.received.empty(), len(here.items("/v1/alerts"))) == (True, 3)


def test_a_message_is_retried_as_it_was_across_a_restart_and_holds_nothing_up(
    sqlite_url, receive, monkeypatch, caplog
):
    monkeypatch.setattr(outbox, "PROMPT_SECONDS", 0)
    slow, sound = receive(), receive()
    slow.statuses.append(500)
    slow.answering.clear()
    config = {"alert_webhooks": f"{slow.url}, {sound.url}", "alert_secret": SECRET}
    with running(sqlite_url, **config) as api:
        api.report(outage("<!channel> `x`"))
        first = slow.take()
        (alert,) = api.items("/v1/alerts")
        assert sound.take()[1] == first[1]
        assert first[1]["alerts"] == [alert]
        assert first[1]["text"].startswith("Failing step in `&lt;!channel&gt; 'x'`: `fetch` failed 8 calls")
        ok(api.http.post(f"/v1/alerts/{alert['id']}/dismiss"))
        assert sound.take()[1]["resolution"] == "dismissed"
        slow.answering.set()
        wait_for(lambda: "did not take" in caplog.text)
        wait_for(lambda: unsent(api.service.database) == 2)
    with running(sqlite_url, **config):
        assert slow.take() == first
        assert slow.take()[1]["state"] == "resolved"
    assert "hook-password" not in "".join(r.getMessage() for r in caplog.records if "trodden" in r.name)


def test_tasks_that_join_an_incident_are_told_together_and_before_its_end(sqlite_url, receive, monkeypatch):
    monkeypatch.setattr(outbox, "PROMPT_SECONDS", 0)
    receiver = receive()
    with running(sqlite_url, alert_webhooks=receiver.url) as api:
        api.report(outage("a"))
        headers, _ = receiver.received.get(timeout=60)
        assert "webhook-signature" not in headers
        for task in "bc":
            api.report(outage(task))
            api.items("/v1/alerts")
        api.report([run for task in "abc" for run in runs(A, 20, task=task)])
        joined, ended = (json.loads(receiver.received.get(timeout=60)[1]) for _ in range(2))
        assert joined["text"].startswith("Failing step in 2 tasks (`b`, `c`)")
        assert joined["text"].endswith("That makes 3 tasks.")
        assert (
            ended["text"]
            == "Resolved. Failing step in 3 tasks (`a`, `b`, `c`): `fetch` was seen to work again."
        )


@pytest.mark.parametrize("live", ["<@U1>", "<http://x|y>", "@here", "https://x", "www.x", "a`b", "&amp;c"])
def test_a_name_is_no_mention_link_or_markup(live):
    assert live not in inert(f"{live} *x*")
    assert inert(live).count("`") == 2


@pytest.mark.parametrize(("name", "value"), [("WEBHOOKS", "hook-password"), ("SECRET", "hook-password!x")])
def test_a_bad_setting_is_named_and_not_repeated(sqlite_url, name, value):
    ran = CliRunner().invoke(
        app, ["keys", "list", "--database", sqlite_url], env={f"TRODDEN_ALERT_{name}": value}
    )
    said = ran.output + str(ran.exception)
    assert (f"TRODDEN_ALERT_{name}" in said, "hook-password" in said) == (True, False)
