"""Retries, races, deaths, expiry and what is kept."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from tests.runs.leading import TRACEBACK, Led, counts, led, outcomes
from tests.support.api import Api, ok, problem, running
from tests.support.servers import wait_for
from trodden.domain.errors import unavailable
from trodden.outcomes.intake import Intake
from trodden.runs import changes, guide, state, store
from trodden.storage.tables import metadata, run_events, runs


def rows(api, table):
    return api.service.database.read_now(lambda db: db.scalar(select(func.count()).select_from(table)))


def test_every_call_can_be_retried(stored):
    run = led(stored, "fetch parse", id="order-7")
    assert Led(stored, id="order-7").started == run.started
    assert run.fail("fetch", id="1") == run.fail("fetch", id="1")
    assert run.step("fetch") == run.step("fetch")
    assert run.milestone("fetched") == run.milestone("fetched")
    first = run.milestone("checked", id="1")
    run.step()
    assert run.milestone("checked", id="1") == first
    assert run.finish() == run.finish()
    assert run.fail("fetch", id="1")["next"] is None
    assert counts(stored) == {"fetch": (2, 1), "parse": (1, 0)}
    assert [run.view()[field] for field in ("steps", "milestones")] == [3, 2]


def test_the_same_id_with_other_content_is_refused(api):
    run = led(api, "fetch parse", id="order-7")
    problem(api.http.post("/v1/runs", json={"task": "t", "goal": "Other", "id": "order-7"}), 409, "id")
    run.step(id="1"), run.milestone("one", id="1")
    problem(run.post("steps", step="fetch", success=False, id="1"), 409, "other content")
    problem(run.post("milestones", summary="two", id="1"), 409, "other content")
    run.finish()
    for what, body in {
        "finish": {"success": False},
        "steps": {"exit_code": 0},
        "milestones": {"summary": "x"},
    }.items():
        assert problem(run.post(what, **body), 409, "succeeded")["type"].endswith("ended")


def test_replicas_race_on_one_run_without_loss(postgres_url):
    with running(postgres_url) as one, running(postgres_url) as other, ThreadPoolExecutor(8) as threads:
        run = led(one, "fetch parse", max_tries=100)

        def post(what, bodies):
            calls = [(api, body) for body in bodies for api in (one, other)]
            return list(
                threads.map(lambda call: ok(call[0].http.post(f"{run.url}/{what}", json=call[1])), calls)
            )

        assert {answer["next"] for answer in post("steps", [{"success": True, "id": "first"}] * 4)} == {
            "parse"
        }
        failures = post("steps", [{"step": "parse", "exit_code": 1, "id": str(n)} for n in range(12)])
        assert sorted(answer["number"] for answer in failures) == sorted([*range(2, 14)] * 2)
        post("milestones", [{"summary": "seen", "id": str(n)} for n in range(6)])
        assert {len(ending["ids"]) for ending in post("finish", [{"success": False}] * 2)} == {12}
        assert [other.get(f"{run.url}/verify")[field] for field in ("valid", "milestones")] == [True, 6]
        assert len(outcomes(other)) == 12
        wait_for(lambda: counts(other) == {"fetch": (1, 0), "parse": (12, 12)})


def test_a_run_goes_on_after_kill_9(serve, sqlite_url):
    server = serve(sqlite_url)
    api = Api(server.http)
    run = led(api, "fetch parse", "fetch ocr")
    run.step(), run.fail(stderr=TRACEBACK, thought="the price is missing")
    before = run.context()
    server.restart_after_kill()
    assert run.context() == before
    run.step(), run.finish()
    assert counts(api) == {"fetch": (1, 0), "parse": (1, 1), "ocr": (1, 0)}


@pytest.mark.parametrize(
    "owner", [(Intake, "report"), (store, "settle")], ids=["unreported", "not struck off"]
)
def test_an_attempt_survives_a_worker_that_stops_between_its_commits(database_url, monkeypatch, owner):
    def stop(*_):
        raise unavailable("The worker stops here.")

    monkeypatch.setattr(state, "REPORTING_SECONDS", 0)
    with monkeypatch.context() as broken, running(database_url) as dying:
        broken.setattr(*owner, stop)
        run = led(dying, "fetch parse")
        run.step(), run.fail(), run.step()
        assert run.post("finish", success=True).status_code == 503
    with running(database_url) as api:
        wait_for(lambda: api.items("/v1/runs", status="succeeded"))
        assert counts(api) == {"fetch": (1, 0), "parse": (2, 1)}


def test_an_outcome_that_the_log_refuses_is_told_of(api):
    run = led(api, "fetch")
    run.fail()
    taken = run.view()["ids"][0][:-1] + "2"
    api.report({"task": "t", "id": taken, "path": ["other"], "success": True})
    run.step()
    ending = run.finish()
    assert len(ending["ids"]) == 1
    assert taken in ending["warnings"][0]


def test_an_abandoned_run_expires_and_its_open_attempt_teaches_nothing(stored, monkeypatch):
    run = led(stored, "fetch parse save", "fetch ocr save", idle_seconds=600)
    untouched, patient = Led(stored, idle_seconds=600), Led(stored, idle_seconds=state.KEPT_SECONDS)
    run.step(), run.fail(), run.step()
    now = time.time()

    def tend_after(seconds):
        monkeypatch.setattr(changes, "time", type("Clock", (), {"time": staticmethod(lambda: now + seconds)}))
        stored.http.portal.call(stored.service.run_keeper.tend)

    tend_after(601)
    assert [each.view()["status"] for each in (run, untouched, patient)] == ["expired", "expired", "open"]
    assert [outcome.get("cancelled") for outcome in outcomes(stored)] == [None, True]
    assert counts(stored) == {"fetch": (1, 0), "parse": (1, 1)}
    problem(run.post("finish", success=True), 409, "expired")
    tend_after(state.KEPT_SECONDS + 601)
    problem(stored.http.get(run.url), 404, "7 days")
    assert (rows(stored, runs), rows(stored, run_events), len(outcomes(stored))) == (1, 0, 2)


def test_a_damaged_run_does_not_hold_up_upkeep(api):
    led(api, "fetch")
    api.service.database.write_now(lambda db: db.execute(update(runs).values(state="{", due_at=0)))
    api.http.portal.call(api.service.run_keeper.tend)
    assert rows(api, runs) == 0


def test_deleting_a_task_removes_its_runs(stored):
    run = led(stored, "fetch parse")
    run.step(), run.milestone("fetched")
    ok(stored.http.delete("/v1/tasks/t"))
    problem(run.post("finish", success=True), 404)
    assert (rows(stored, runs), rows(stored, run_events), stored.items("/v1/tasks")) == (0, 0, [])


def test_runs_and_their_steps_are_bounded(stored, monkeypatch):
    monkeypatch.setattr(store, "RUNS_PER_TASK", 2)
    monkeypatch.setattr(guide, "MAX_STEPS", 1)
    oldest = led(stored, "fetch parse")
    oldest.step()
    problem(oldest.post("steps", success=True), 409, "at most 1 steps")
    for _ in range(3):
        Led(stored)
    problem(stored.http.post("/v1/runs", json={"task": "t"}), 429, "still open")
    oldest.finish()
    Led(stored)
    assert (rows(stored, runs), stored.http.get(oldest.url).status_code) == (4, 404)


def test_neither_raw_output_nor_secrets_reach_the_database(stored, tmp_path):
    secrets = ["hunter2hunter2", "ghp_" + "a1B2" * 9, "s3cr3tpw", "t0k3nvalue99", "m1lest0nepw"]
    noise = "".join(f"copied rawmarker{n}\n" for n in range(2000))
    run = led(
        stored, "fetch parse", goal=f"Log in with password={secrets[0]}", invariants=[f"Use {secrets[1]}"]
    )
    run.step(stdout=f"{noise}one\ntwo\nconnected to postgres://app:{secrets[2]}@db/shop")
    run.fail(stderr=noise + TRACEBACK.replace("'price'", repr(secrets[1])), thought=f"token: {secrets[3]}")
    run.milestone(f"api_key={secrets[4]} works"), run.finish(False)
    everything = stored.service.database.read_now(
        lambda db: repr(
            [tuple(row) for table in metadata.tables.values() for row in db.execute(select(table))]
        )
    )
    everything += "".join(file.read_text("latin-1") for file in tmp_path.glob("trodden.db*"))
    assert "cart.py" in everything
    assert [word for word in ["rawmarker", *secrets] if word in everything] == []
