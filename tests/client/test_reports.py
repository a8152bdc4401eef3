import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from trodden_client import Refused, Unavailable

from tests.support.api import A, B
from tests.support.client_rig import PATIENT, both_clients
from tests.support.servers import clean_environment, wait_for


def ids(task, client=None):
    return [outcome["id"] for outcome in task.outcomes(client)]


def test_alerts_are_read_by_task_and_state(client, task):
    task.report([{"task": task.name, "path": A, "success": False}] * 30)
    (alert,) = client.alerts(task.name)
    assert (alert.kind, alert.path, alert.since.tzinfo is None) == ("failing_path", tuple(A), False)
    assert (alert in client.alerts(), client.alerts(task.name, state="resolved")) == (True, [])


@both_clients
def test_a_backlog_goes_in_batches_in_order_with_its_own_times(relayed, relay, task):
    relay.mode = 503
    sent = [relayed.report(task.name, A, success=True) for _ in range(1200)]
    assert not relayed.flush(0.01)
    mended, relay.mode = datetime.now(UTC), "pass"
    outcomes = task.outcomes(relayed)
    assert [outcome["id"] for outcome in outcomes] == sent
    assert max(datetime.fromisoformat(outcome["at"]) for outcome in outcomes) < mended
    assert [len(batch) for batch in relay.bodies("/v1/outcomes")[-3:]] == [500, 500, 200]


@both_clients
def test_a_report_whose_answer_was_lost_counts_once(relayed, relay, task):
    relay.mode = "lose-answer"
    sent = relayed.report(task.name, A, success=True)
    wait_for(lambda: len(relay.seen) >= 2)
    relay.mode = "pass"
    assert (ids(task, relayed), relayed.dropped) == ([sent], 0)


@both_clients
def test_a_decision_reported_twice_counts_once(client, task):
    decision = client.suggest(task.name, candidates=[A]).decision_id
    sent = {client.report(task.name, A, success=True, decision_id=decision) for _ in range(2)}
    assert (ids(task, client), client.dropped) == (list(sent), 0)


@both_clients
def test_bad_reports_do_not_take_good_ones_with_them(relayed, relay, task, caplog):
    relay.mode = 503
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    kept = []
    for bad in [{"failed_step": "absent"}, {"id": ""}, {"done": B}, {"failed_step": [0]}]:
        kept.append(relayed.report(task.name, A, success=True))
        relayed.report(task.name, A, success=False, **bad)
    relayed.report("a/b", A, success=True)
    kept.append(relayed.report(task.name, A, success=True, decision_id="from-another-server", at=tomorrow))
    relay.mode = "pass"
    assert (ids(task, relayed), relayed.dropped) == (kept, 5)
    assert "dropped a report" in caplog.text


@both_clients
def test_batches_shrink_to_a_proxys_limit(relayed, relay, task):
    relay.most_bytes = 2000
    relayed.report(task.name, A, success=True, context={"text": "x" * 2000})
    sent = [relayed.report(task.name, A, success=True) for _ in range(30)]
    assert (ids(task, relayed), relayed.dropped) == (sent, 1)


@both_clients
def test_the_oldest_reports_give_way(new_client, relay, task, caplog):
    relay.mode = 503
    with new_client(relay.url, max_pending=10) as client:
        sent = [client.report(task.name, A, success=True) for _ in range(100)]
        relay.mode = "pass"
        stored = ids(task, client)
    assert (len(stored), stored[-1], client.dropped) == (10, sent[-1], 90)
    assert "dropped 90 of 100" in caplog.text


@both_clients
def test_a_run_that_ends_after_close_still_reports(client, task):
    with client.run(task.name, candidates=[A]) as run:
        client.close()
    assert ids(task, client) == [run.id]


@both_clients
def test_an_outcome_is_corrected_even_before_it_is_sent(relayed, relay, task):
    relay.cut_target = "/v1/outcomes"
    id = relayed.report(task.name, A, success=False, failed_step="parse", cost=2, reward=0.1, id="a/b ü?")
    with pytest.raises(Unavailable, match="reports that still wait"):
        relayed.correct(task.name, id, success=True)
    relay.cut_target = None
    relayed.correct(task.name, id, success=True, reward=None, latency_ms=5)
    (outcome,) = task.outcomes()
    assert (outcome["success"], outcome["cost"], outcome["latency_ms"]) == (True, 2, 5)
    assert not outcome.keys() & {"failed_step", "reward"}
    relayed.correct(task.name, id, success=False, failed_step="fetch")
    assert task.steps(task.name)["fetch"]["failures"] == 1
    relayed.correct(task.name, id, cancelled=True)
    assert task.path(A, task.name)["runs"] == 0


@both_clients
def test_a_correction_that_cannot_be_made_says_why(relayed, relay, task):
    id = relayed.report(task.name, A, success=True, reward=0.5)
    for named, fields, error, words in [
        ("absent", {"success": False}, Refused, "absent"),
        (id, {"reward": 7}, Refused, "reward"),
        (id, {"reward": float("nan")}, ValueError, None),
        (id, {"sucess": False}, TypeError, "'sucess'"),
        ("..", {"success": False}, ValueError, "id cannot be"),
    ]:
        with pytest.raises(error, match=words):
            relayed.correct(task.name, named, **fields)
    relay.mode = "cut"
    with pytest.raises(Unavailable, match="does not answer"):
        relayed.correct(task.name, id, success=False)
    assert [(each["success"], each["reward"]) for each in task.outcomes()] == [(True, 0.5)]


def test_async_code_corrects_with_numpys_values(client, task):
    id = client.report(task.name, A, success=True)
    asyncio.run(client.acorrect(task.name, id, success=np.False_, reward=np.float32(0.5)))
    assert [(each["success"], each["reward"]) for each in task.outcomes()] == [(False, 0.5)]


PREAMBLE = """
import atexit, gc, multiprocessing, os, sys, threading
atexit.register(lambda: late and report("late"))
from trodden_client import Trodden
late, trodden = False, Trodden(timeout=60)
def report(name):
    with trodden.run(sys.argv[1], candidates=[[name]]):
        pass
"""


def program(code, url, task):
    command = [sys.executable, "-c", PREAMBLE + code, task.name]
    environment = clean_environment(TRODDEN_URL=url)
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("code", "reported"),
    [
        ("report('main'); late = True; sys.exit()", ["late", "main"]),
        ("report('main'); del trodden; gc.collect()", ["main"]),
        (
            "threading.Thread(target=lambda: [threading.main_thread().join(), report('after')]).start()",
            ["after"],
        ),
        (
            "report('parent'); pid = os.fork(); report('both'); pid and os.waitpid(pid, 0)",
            ["both", "both", "parent"],
        ),
        (
            "report('parent')\n"
            "multiprocessing.get_context('fork').Process(target=report, args=['child']).start()",
            ["child", "parent"],
        ),
    ],
    ids=["exit", "client let go", "thread outlives main", "fork", "multiprocessing"],
)
def test_reports_are_sent_when_a_process_ends(task, code, reported):
    ended = program(code, task.server.url, task)
    assert ended.returncode == 0, ended.stderr
    assert "Trodden" not in ended.stderr
    assert sorted(outcome["path"][0] for outcome in task.outcomes()) == reported


def test_an_exit_without_a_server_warns_of_the_loss(relay, task):
    relay.mode = "cut"
    ended = program("report('a'); report('b')", relay.url, task)
    assert ended.returncode == 0
    assert ended.stderr.count("dropped 2 of 2 reports") == 1


def test_the_client_loads_nothing_of_the_server_or_of_a_framework(task):
    loaded = program("report('a'); print(*sys.modules)", task.server.url, task).stdout.split()
    assert "httpx" in loaded
    assert not {"trodden", "pydantic", "numpy", "orjson", "langgraph"}.intersection(loaded)


@pytest.mark.parametrize(("tasks", "together"), [(3, False), (30, True)])
@both_clients
def test_a_backlog_is_sent_task_by_task_unless_it_has_many(relay, relayed, task, tasks, together):
    relay.mode = "cut"
    ids = [relayed.report(f"{task.name}-{n % tasks}", A, success=True) for n in range(600)]
    relay.mode = "pass"
    assert relayed.flush(PATIENT)
    batches = relay.bodies("/v1/outcomes")
    assert {outcome["id"] for batch in batches for outcome in batch} == set(ids)
    for batch, named in zip(batches, relay.tasks_named, strict=True):
        names = {outcome["task"] for outcome in batch}
        assert named == (names.pop() if len(names) == 1 else None)
    assert (None in relay.tasks_named) == together
