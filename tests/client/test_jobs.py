"""A job whose attempts the caller makes one by one."""

import pytest
from trodden_client import Refused

from tests.support.api import A, B, C
from tests.support.client_rig import both_clients


@both_clients
def test_a_suggestion_plans_the_attempts_left(client, task):
    task.prefer(A, B, C)
    first = client.suggest(task.name, attempts=2)
    assert (len(first.plan), first.plan[0], first.give_up) == (2, tuple(A), False)
    assert first.success < first.job_success <= 1
    last = client.suggest(task.name, attempts=3, tried=[A, B])
    assert (last.plan, last.give_up) == ((tuple(C),), False)
    assert client.suggest(task.name, attempts=2, tried=[A, B]).give_up
    assert client.suggest(task.name, attempts=40, tried=[A] * 40).give_up
    assert not client.suggest(task.name, attempts=41, tried=[A] * 40).give_up


@both_clients
def test_runs_and_reports_carry_the_job(client, task):
    task.prefer(A, C)
    tried = [{"path": A, "failed_step": "parse", "error": KeyError("port")}]
    with client.run(task.name, tried=tried, attempts=2, job="j") as run:
        assert run.path == tuple(C)
    client.report(task.name, C, success=True, tried=tried, job="j")
    stored = [{"path": A, "failed_step": 1, "error": "KeyError: 'port'"}]
    assert [(each["tried"], each["job"]) for each in task.outcomes(client)] == [(stored, "j")] * 2


@both_clients
def test_a_run_that_gives_up_as_told_reports_nothing(client, task):
    with client.run(task.name, candidates=[A], tried=[A]) as run:
        assert run.suggestion.give_up
    assert task.outcomes(client) == []
    with client.run(task.name, candidates=[A], tried=[A]) as run:
        run.success = True
    assert len(task.outcomes(client)) == 1


@pytest.mark.parametrize(("flavour", "mode"), [("python", "cut"), ("typescript", "cut"), ("python", "older")])
def test_what_failed_is_left_out_without_a_server_that_knows_jobs(relayed, relay, task, mode):
    relay.mode = mode

    def suggest(*tried, attempts=3):
        return relayed.suggest(task.name, candidates=[A, B], tried=tried, attempts=attempts)

    assert (suggest(A).path, suggest(B).path, suggest(A).give_up) == (tuple(B), tuple(A), False)
    assert suggest(A, B).give_up
    assert suggest(A, attempts=1).give_up


@pytest.mark.parametrize(
    ("tried", "words"),
    [
        (A, "list of step names"),
        ([{"path": A, "step": 0}], "may have `failed_step`"),
        ([{"path": A, "failed_step": "ocr"}], "occurs once"),
        ([{"path": A, "failed_step": 2}], "position from 0"),
    ],
)
def test_a_mistake_in_tried_is_named(client, task, tried, words):
    with pytest.raises((TypeError, ValueError), match=words):
        client.suggest(task.name, candidates=[A], tried=tried)


@both_clients
def test_follow_keeps_to_a_baseline_that_the_client_set(flavour, client, task):
    def broken(_):
        raise OSError("down")

    order = [["a"], ["a"], ["b"]]
    assert client.configure(task.name, paths=[["a"], ["b"], ["c"]], baseline={"paths": order, "share": 1})
    assert client.suggest(task.name).would_choose in {("a",), ("b",), ("c",)}
    assert client.follow(task.name, {"a": broken, "b": str, "c": str}, 1).value == "1"
    assert [each["path"] for each in task.outcomes(client)] == order
    if flavour == "python":
        assert client.gain(task.name)["jobs"] == {"baseline": 1, "learned": 0}
    client.configure(task.name, baseline=None)
    assert client.suggest(task.name).would_choose is None
    with pytest.raises(Refused, match="gaol"):
        client.configure(task.name, gaol={"min_success": 0.9})
