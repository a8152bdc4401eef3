import pytest
from trodden_client import Refused, Trodden, Unavailable

from tests.support.api import A, B, C
from tests.support.client_rig import PATIENT, Task, both_clients
from tests.support.pages import make_keys
from tests.support.servers import wait_for
from tests.support.typescript import remote_client


@both_clients
def test_a_silent_server_costs_one_timeout(new_client, relay, task, caplog):
    relay.mode = "hang"
    with new_client(relay.url, timeout=0.2) as client:
        assert {client.suggest(task.name, default=A).source for _ in range(50)} == {"default"}
        assert len(wait_for(lambda: relay.bodies("/v1/recommend"))) == 1
        assert caplog.text.count("does not answer") == 1
        relay.mode = "pass"
        wait_for(lambda: client.suggest(task.name, candidates=[A]).source == "server")


@pytest.mark.parametrize("mode", ["cut", 200, 302, 404, 429, 500, 502, 503])
@both_clients
def test_any_non_answer_gives_a_known_path_or_says_why_not(relayed, relay, task, mode):
    relay.mode = mode
    assert relayed.suggest(task.name, default=B, candidates=[A, B]).path == tuple(B)
    with pytest.raises(Unavailable, match="give `default`"):
        relayed.suggest(task.name)


@both_clients
def test_the_last_good_path_is_kept_within_the_callers_bounds(relayed, relay, task):
    for path, success in [(B, True), (A, False)]:
        with relayed.run(task.name, candidates=[path]) as run:
            run.success = success
    relay.mode = "cut"

    def path(**terms):
        return list(relayed.suggest(task.name, default=C, **terms).path)

    remembered = relayed.suggest(task.name)
    assert (remembered.source, remembered.decision_id) == ("remembered", None)
    assert [path(), path(avoid=["browser"]), path(done=["fetch"]), path(candidates=[A])] == [B, C, A, A]
    assert path(done=["browser"], avoid=["browser"]) == B
    with pytest.raises(Unavailable):
        path(avoid=["parse", "llm"])


@pytest.mark.parametrize("heard", ["path", "refusal"])
@both_clients
def test_a_lock_holds_while_the_server_is_away(relayed, relay, task, heard):
    task.put_task(task.name, paths=[A, B])
    relayed.suggest(task.name, candidates=[B])
    task.lock(A, task.name)
    if heard == "refusal":
        with pytest.raises(Refused):
            relayed.suggest(task.name, done=["browser"], default=B)
    else:
        relayed.suggest(task.name)
    relay.mode = 503
    with pytest.raises(Refused, match="locked") as raised:
        relayed.suggest(task.name, avoid=["fetch"], default=B)
    assert raised.value.type == "locked"

    task.http.delete(f"/v1/tasks/{task.name}/lock")
    relay.mode = "pass"
    relayed.suggest(task.name)
    relay.mode = 503
    assert relayed.suggest(task.name, done=["browser"]).path == tuple(B)


@both_clients
def test_a_refusal_holds_while_the_server_is_away(relayed, relay, task):
    assert relayed.declare(task.name, paths=[A])
    for relay.mode in ("pass", "cut"):
        with pytest.raises(Refused, match="allows none of them"):
            relayed.suggest(task.name, candidates=[B])


def test_a_killed_server_loses_no_run_and_a_wrong_key_stops_none(serve, sqlite_url, caplog, monkeypatch):
    task = Task(serve(sqlite_url))
    with Trodden(task.server.url, timeout=PATIENT) as client:
        with client.run(task.name, candidates=[A]):
            task.server.kill()
        with client.run(task.name) as run:
            assert run.suggestion.source == "remembered"
        task.server.restart_after_kill()
        assert ["probability" in outcome for outcome in task.outcomes(client)] == [True, False]

        key = make_keys(task)["orchestrator"]["key"]
    monkeypatch.setenv("TRODDEN_KEY", key)
    # Both share this server, which is slow to start.
    for new_client in (Trodden, remote_client()):
        caplog.clear()
        with new_client(task.server.url, "wrong", timeout=PATIENT) as client:
            assert client.suggest(task.name, default=B).source == "default"
        assert "set TRODDEN_KEY" in caplog.text
        with new_client(task.server.url, timeout=PATIENT) as client:
            assert client.suggest(task.name).source == "server"
