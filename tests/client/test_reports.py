import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from trodden_client import Trodden

from tests.support.api import A, B
from tests.support.client_rig import PATIENT
from tests.support.servers import clean_environment, wait_for


def ids(task, client=None):
    return [outcome["id"] for outcome in task.outcomes(client)]


def test_alerts_are_read_by_task_and_state(client, task):
    task.report([{"task": task.name, "path": A, "success": False}] * 30)
    (alert,) = client.alerts(task.name)
    assert (alert.kind, alert.path, alert.since.tzinfo is None) == ("failing_path", tuple(A), False)
    assert (alert in client.alerts(), client.alerts(task.name, state="resolved")) == (True, [])


def test_a_backlog_goes_in_batches_in_order_with_its_own_times(relayed, relay, task):
    relay.mode = 503
    sent = [relayed.report(task.name, A, success=True) for _ in range(1200)]
    assert not relayed.flush(0.01)
    mended, relay.mode = datetime.now(UTC), "pass"
    outcomes = task.outcomes(relayed)
    assert [outcome["id"] for outcome in outcomes] == sent
    assert max(datetime.fromisoformat(outcome["at"]) for outcome in outcomes) < mended
    assert [len(batch) for batch in relay.bodies("/v1/outcomes")[-3:]] == [500, 500, 200]


def test_a_report_whose_answer_was_lost_counts_once(relayed, relay, task):
    relay.mode = "lose-answer"
    sent = relayed.report(task.name, A, success=True)
    wait_for(lambda: len(relay.seen) >= 2)
    relay.mode = "pass"
    assert (ids(task, relayed), relayed.dropped) == ([sent], 0)


def test_a_decision_reported_twice_counts_once(client, task):
    decision = client.suggest(task.name, candidates=[A]).decision_id
    sent = {client.report(task.name, A, success=True, decision_id=decision) for _ in range(2)}
    assert (ids(task, client), client.dropped) == (list(sent), 0)


def test_bad_reports_do_not_take_good_ones_with_them(relayed, relay, task, caplog):
    relay.mode = 503
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    kept = []
    for bad in [{"failed_step": "absent"}, {"id": ""}, {"done": B}, {"failed_step": object()}]:
        kept.append(relayed.report(task.name, A, success=True))
        relayed.report(task.name, A, success=False, **bad)
    relayed.report("a/b", A, success=True)
    kept.append(relayed.report(task.name, A, success=True, decision_id="from-another-server", at=tomorrow))
    relay.mode = "pass"
    assert (ids(task, relayed), relayed.dropped) == (kept, 5)
    assert "dropped a report" in caplog.text


def test_batches_shrink_to_a_proxys_limit(relayed, relay, task):
    relay.most_bytes = 2000
    relayed.report(task.name, A, success=True, context={"text": "x" * 2000})
    sent = [relayed.report(task.name, A, success=True) for _ in range(30)]
    assert (ids(task, relayed), relayed.dropped) == (sent, 1)


def test_the_oldest_reports_give_way(relay, task, caplog):
    relay.mode = 503
    with Trodden(relay.url, max_pending=10) as client:
        sent = [client.report(task.name, A, success=True) for _ in range(100)]
        relay.mode = "pass"
        stored = ids(task, client)
    assert (len(stored), stored[-1], client.dropped) == (10, sent[-1], 90)
    assert "dropped 90 of 100" in caplog.text


def test_a_run_that_ends_after_close_still_reports(client, task):
    with client.run(task.name, candidates=[A]) as run:
        client.close()
    assert ids(task, client) == [run.id]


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
