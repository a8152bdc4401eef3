"""A guided run of a task whose runs follow no path."""

import random

import pytest

from tests.runs.leading import Led
from tests.support.agents import repairs
from tests.support.api import A, B, ok, runs


@pytest.fixture
def run(api):
    random.seed(0)
    api.report(repairs(count=600))
    return Led(api)


def latest(api):
    return api.get("/v1/tasks/t/outcomes", limit=1)["items"][0]


def test_a_failed_test_is_followed_by_an_edit_and_no_edit_is_an_aside(api, run):
    assert (run.next, run.started["advised"]) == ("search", True)
    taken = ["search", "edit"]
    for step in taken:
        assert not run.step(step)["aside"]
    for _ in range(3):
        assert run.next == "test"
        assert run.fail(stderr="1 failed")["next"] == "edit"
        assert "Next: edit" in run.context()["text"]
        assert not run.step()["aside"]
        taken += ["test", "edit"]
    assert run.step("test")["next"] == "submit"
    answer = run.step()
    assert (answer["next"], answer["complete"]) == (None, True)
    assert run.finish()["ids"] == [latest(api)["id"]]
    assert latest(api)["path"] == [*taken, "test", "submit"]
    assert [step["success"] for step in latest(api)["steps"]].count(False) == 3


def test_it_stops_when_the_usual_step_is_out_of_tries_and_never_takes_that_for_complete(api):
    api.report(repairs())
    api.put_task(give_up_below=0)
    run, named = Led(api, max_tries=3), []
    while run.next:
        named.append(run.next)
        answer = run.step(success=run.next != "test")
    assert (named.count("test"), "submit" in named, answer["complete"]) == (3, False, False)
    assert "all 3 of its tries" in answer["why"]
    run.finish(False)
    assert (latest(api)["path"], "gave_up" in latest(api)) == (named, False)


def test_a_run_that_is_told_to_give_up_is_reported_so(api, run):
    api.put_task(give_up_below=0.99)
    # A few runs are let go on, so that giving up does not confirm itself.
    for _ in range(20):
        run = Led(api)
        if (answer := run.step())["next"] is None:
            break
    assert (answer["next"], answer["complete"]) == (None, False)
    run.finish(False)
    assert (latest(api)["path"], latest(api)["gave_up"]) == (["search"], True)


def test_a_step_may_be_run_twice_alike_and_a_call_with_an_id_counts_once(run):
    for key in (None, None, "third", "third"):
        run.step("edit", id=key)
    assert run.view()["steps"] == 3


def test_a_block_holds_and_a_declaration_takes_the_run_back_to_a_path(api, run):
    run.step("search")
    ok(api.http.put("/v1/blocks/test", json={"reason": "flaky"}))
    assert run.step("edit")["next"] != "test"
    api.put_task(paths=[["search", "edit", "lint", "submit"]])
    answer = run.fail("read")
    assert (answer["advised"], answer["next"], answer["done"]) == (False, "lint", 2)
    run.step(), run.step(), run.finish()
    assert (latest(api)["path"], latest(api)["done"]) == (answer["path"], ["search", "edit"])


def test_a_pipeline_a_lock_and_a_named_learner_keep_to_paths(api, run):
    assert not Led(api, learner="thompson").started["advised"]
    api.lock(["search", "edit", "test", "submit"])
    assert not Led(api).started["advised"]
    api.report(runs(A, 50, task="pipeline") + runs([*B, "parse"], 50, task="pipeline"))
    assert not Led(api, "pipeline").started["advised"]
