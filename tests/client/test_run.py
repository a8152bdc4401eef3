import asyncio
import concurrent.futures
import enum
from contextlib import suppress
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trodden_client import Refused, Step, Trodden, _cleaning
from trodden_client._warnings import Warnings

from tests.support.api import A, B
from tests.support.client_rig import both_clients
from trodden.domain.fields import check_context, check_name
from trodden.domain.outcome import StepReport


def walk(run, error=None, at="parse"):
    for name in run.path:
        with run.step(name):
            if error is not None and name == at:
                raise error


@both_clients
def test_a_run_joins_its_decision_and_times_its_steps(client, task):
    with client.run(task.name, candidates=[A, B], context={"size": 3}, user=7) as run:
        for name in run.path:
            with run.step(name) as step:
                step.cost = 0.25
        run.reward = 0.5
    (outcome,) = task.outcomes(client)
    assert (outcome["id"], outcome["path"], outcome["success"]) == (run.id, list(run.path), True)
    assert (outcome["context"], outcome["user"], outcome["reward"]) == ({"size": 3}, "7", 0.5)
    assert outcome["probability"] == run.suggestion.probability
    assert 0 < sum(step["latency_ms"] for step in outcome["steps"]) < outcome["latency_ms"]
    assert task.path(run.path, task.name)["cost"] == 0.5


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (TimeoutError(), "TimeoutError"),
        (ValueError("a\0b\n  c\ud800"), "ValueError: a\ufffdb c?"),
        (OSError("x" * 10**6), "OSError: " + "x" * 491),
        (Unprintable(), "Unprintable"),
        (BaseExceptionGroup("", [KeyboardInterrupt(), KeyError(1)]), "KeyError: 1"),
    ],
    ids=["timeout", "unstorable", "long", "unprintable", "group"],
)
def test_the_step_that_raised_is_reported(client, task, error, text):
    with pytest.raises(type(error)) as raised, client.run(task.name, candidates=[[*A, "save"]]) as run:  # noqa: PT012
        run.reward = 1
        walk(run, error)
    assert raised.value is error
    (outcome,) = task.outcomes(client)
    assert (outcome["path"], outcome["success"], outcome["failed_step"]) == ([*A, "save"], False, 1)
    assert outcome["steps"][1]["error"] == text
    assert "reward" not in outcome


@pytest.mark.parametrize(
    "stop",
    [
        KeyboardInterrupt(),
        SystemExit(),
        asyncio.CancelledError(),
        concurrent.futures.CancelledError(),
        BaseExceptionGroup("", [asyncio.CancelledError()]),
    ],
    ids=repr,
)
def test_being_stopped_is_no_failure(client, task, stop):
    with pytest.raises(type(stop)), client.run(task.name, candidates=[A]) as run:
        walk(run, stop)
    assert task.outcomes(client)[0]["cancelled"]
    assert (task.path(A, task.name)["runs"], task.path(A, task.name)["cancelled"]) == (0, 1)


def test_a_timeout_round_the_steps_blames_the_one_that_was_running(client, task):
    async def main():
        async with client.run(task.name, candidates=[A]) as run, asyncio.timeout(0):
            with run.step("fetch"):
                await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    (outcome,) = task.outcomes(client)
    assert (outcome["path"], outcome["failed_step"], outcome["steps"][0]["error"]) == (A, 0, "TimeoutError")


def test_a_step_cancelled_because_another_failed_gets_no_blame(client, task):
    async def step(run, name):
        with run.step(name):
            await (asyncio.sleep(0) if name == "fetch" else asyncio.Event().wait())
            raise KeyError

    async def main():
        async with client.run(task.name, candidates=[A]) as run, asyncio.TaskGroup() as group:
            for name in run.path:
                group.create_task(step(run, name))

    with pytest.raises(ExceptionGroup):
        asyncio.run(main())
    assert [step["name"] for step in task.outcomes(client)[0]["steps"]] == ["fetch"]


@both_clients
def test_the_callers_verdicts(client, task):
    with client.run(task.name, candidates=[A]) as run:
        walk(run)
        run.success = False
    with client.run(task.name, candidates=[A]) as run, run.step("fetch") as step:
        step.fail("HTTP 500")
    with client.run(task.name, candidates=[A]) as run, suppress(KeyError):
        run.success = True
        walk(run, KeyError())
    with client.run(task.name, candidates=[A]) as run:
        run.cancel()
    with suppress(KeyError), client.run(task.name, candidates=[A]):
        raise KeyError
    told = [(outcome.get("success"), outcome.get("failed_step")) for outcome in task.outcomes(client)]
    assert told == [(False, None), (False, 0), (True, None), (None, None), (False, None)]


@pytest.mark.parametrize("taken", [["fetch"], ["fetch", "ocr"], [*A, "save"]])
@both_clients
def test_the_path_taken_is_reported_without_the_decisions_probability(client, task, taken):
    with client.run(task.name, candidates=[A]) as run:
        for name in taken:
            with run.step(name):
                pass
    (outcome,) = task.outcomes(client)
    assert (outcome["path"], outcome["recommended"], "probability" in outcome) == (taken, A, False)


@both_clients
def test_steps_that_repeat_the_done_ones_are_not_taken_for_them(client, task):
    with suppress(KeyError), client.run(task.name, candidates=[["a", "a", "a"]], done=["a"]) as run:
        assert run.path == ("a", "a")
        with run.step("a"):
            pass
        with run.step("a"):
            raise KeyError
    assert task.outcomes(client)[0]["failed_step"] == 2
    assert [(step["runs"], step["failures"]) for step in task.steps(task.name).values()] == [(2, 1)]


def test_odd_values_cost_neither_the_run_nor_the_report(client, task, caplog):
    good = {"np": np.float32(0.5), "flag": np.True_, "price": Decimal("1.5"), "day": date(2026, 3, 1)}
    good |= {"kind": enum.Enum("Kind", {"PDF": "pdf"}).PDF, "huge": 1e155, "text": "a\0"}
    bad = {"nan": float("nan"), "nested": {"a": 1}, "array": np.ones(1), "big": 10**400, "\n": 1}
    with client.run(task.name, candidates=[A], context=bad | good, user="x" * 300) as run:
        run.cost, run.reward = float("inf"), 7
    (outcome,) = task.outcomes(client)
    assert outcome["context"] == {"np": 0.5, "flag": True, "price": 1.5, "day": "2026-03-01"} | {
        "kind": "pdf",
        "huge": 1e155,
        "text": "a\ufffd",
    }
    assert outcome["context"]["flag"] is True
    assert "probability" in outcome
    assert not outcome.keys() & {"cost", "reward"}
    assert "left 'nan' out of a context" in caplog.text


any_text = st.text(st.characters(exclude_categories=()))


@given(st.dictionaries(any_text, any_text | st.floats() | st.integers() | st.lists(st.none())), any_text)
def test_whatever_is_cleaned_passes_the_servers_checks(context, text):
    cleaned = _cleaning.context(context, Warnings())
    assert len(check_context(cleaned)) <= len(context)
    assert check_name(_cleaning.user(text) or "nobody")
    step = Step("a")
    step.fail(text)
    assert StepReport(name="a", error=step.error).error == step.error


def test_concurrent_runs_each_join_their_own_decision(client, task):
    def terms(number):
        return {"candidates": [[f"step-{number}"]], "context": {"number": number}}

    def on_a_thread(number):
        with client.run(task.name, **terms(number)) as run:
            walk(run)

    async def in_a_task(number):
        async with client.run(task.name, **terms(number)) as run:
            await asyncio.sleep(0)
            walk(run)

    async def tasks():
        await asyncio.gather(*map(in_a_task, range(100, 200)))
        assert await client.aflush(60)

    with concurrent.futures.ThreadPoolExecutor(100) as pool:
        threads = pool.map(on_a_thread, range(100))
        asyncio.run(tasks())
        list(threads)
    joined = [(o["context"]["number"], o["path"], o["probability"]) for o in task.outcomes(client)]
    assert sorted(joined) == [(number, [f"step-{number}"], 1) for number in range(200)]


def test_a_new_task_takes_the_default_or_says_what_to_do(client, task):
    with pytest.raises(Refused, match="no task named") as raised:
        client.suggest(task.name)
    assert (raised.value.type, raised.value.status) == ("unknown-task", 404)
    with client.run(task.name, default=A) as run:
        assert run.suggestion.source == "default"
    client.flush(60)
    assert asyncio.run(client.asuggest(task.name, default=B)).path == tuple(A)


def test_mistakes_are_named(client, task):
    with pytest.raises(TypeError, match="each candidate should be a list"):
        client.run(task.name, candidates=A)
    with pytest.raises(TypeError, match="'contxt'"):
        client.run(task.name, contxt={})
    with pytest.raises(RuntimeError, match="has not begun"):
        client.run(task.name).step("fetch")
    with pytest.raises(AttributeError, match="sucess"):
        client.run(task.name).sucess = False
    with pytest.raises(TypeError, match="success="):
        client.report(task.name, A)
    with pytest.raises(ValueError, match="http://HOST:PORT"):
        Trodden("ftp://127.0.0.1")
    with pytest.raises(ValueError, match="Copy it again"):
        Trodden(task.server.url, "a\nb")
