"""Where a run is sent, and what its attempts teach."""

import uuid
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.runs.leading import TRACEBACK, Led, counts, led, outcomes
from tests.support.api import ok, problem
from trodden.domain import limits

SAME_IDEA = "the cache is stale, so clear the cache and try again"


def test_a_run_that_works_is_one_outcome_with_its_decision(stored):
    run = led(stored, "fetch parse", context={"size": 3}, user="ann")
    assert [run.next, run.step(cost=1, latency_ms=5)["next"]] == ["fetch", "parse"]
    last = ok(run.post("steps", exit_code=0, cost=2))
    assert (last["step"], last["next"], last["complete"]) == ("parse", None, True)
    ids = run.finish(reward=0.8)["ids"]
    (outcome,) = outcomes(stored)
    assert [outcome["id"]] == ids
    assert (outcome["reward"], outcome["probability"], outcome["user"]) == (0.8, 1, "ann")
    assert outcome["context"] == {"size": 3}
    assert stored.steps()["parse"]["cost"] == 2
    assert run.view()["status"] == "succeeded"


def test_a_failure_is_routed_round_from_what_is_done(stored):
    run = led(stored, "fetch parse save", "fetch ocr save", "browser parse save")
    run.step()
    answer = run.fail(stderr=TRACEBACK)
    assert (answer["next"], answer["done"]) == ("ocr", 1)
    assert counts(stored) == {"fetch": (1, 0), "parse": (1, 1)}
    run.step(), run.step()
    assert len(run.finish()["ids"]) == 2
    assert counts(stored) == {"fetch": (1, 0), "parse": (1, 1), "ocr": (1, 0), "save": (1, 0)}
    first, second = outcomes(stored)
    assert (first["path"], first["failed_step"], second["done"]) == (["fetch", "parse", "save"], 1, ["fetch"])
    assert stored.steps()["parse"]["errors"] == [{"error": "KeyError: 'price'", "count": 1}]


def test_with_no_way_round_it_retries_then_goes_back_then_stops(api):
    run = led(api, "fetch parse", "cache llm", max_tries=2)
    run.step()
    assert [run.fail()["next"] for _ in range(2)] == ["parse", "cache"]
    run.step()
    assert run.fail()["next"] == "llm"
    last = run.fail()
    assert (last["next"], last["complete"]) == (None, False)
    assert "no other allowed path" in run.context()["text"]
    assert len(run.finish(False)["ids"]) == 4
    assert counts(api) == {"fetch": (1, 0), "parse": (2, 2), "cache": (1, 0), "llm": (2, 2)}


def test_a_run_is_one_job_however_often_it_fails(api):
    run = led(api, "fetch parse", max_tries=20)
    api.put_task(learner="thompson")
    run.step()
    for number in range(12):
        run.fail(stderr=f"KeyError: '{'abcdefghijkl'[number]}'")
    run.step(), run.finish()
    every = outcomes(api)
    assert [len(outcome.get("tried", ())) for outcome in every] == [*range(11), 10, 10]
    assert every[1]["tried"] == [{"path": ["fetch", "parse"], "failed_step": 1, "error": "KeyError: 'a'"}]
    assert {outcome["job"] for outcome in every} == {every[0]["id"].removesuffix(".1")}


def test_a_run_keeps_to_the_tasks_attempts(api):
    run = led(api, "a", "b", "c")
    api.put_task(attempts=2)
    run.fail()
    last = run.fail()
    assert (last["next"], last["complete"]) == (None, False)
    assert "`attempts` is 2" in last["why"]


def teach(api, path, success, times, **fields):
    api.report([{"task": "t", "path": path.split(), "success": success, **fields}] * times)


def test_auto_retries_where_retries_work(api):
    run = led(api, "fetch", "browser", learner="auto")
    tried = [{"path": ["fetch"], "failed_step": 0, "error": "TimeoutError: slow"}]
    teach(api, "fetch", True, 100, tried=tried)
    teach(api, "browser", False, 100, tried=tried, failed_step=0)
    assert run.fail(stderr="TimeoutError: slow")["next"] == "fetch"


def test_auto_goes_back_rather_than_make_a_hopeless_retry(api):
    run = led(api, "fetch parse", "llm", learner="auto")
    tried = [{"path": ["fetch", "parse"], "failed_step": 1}]
    teach(api, "fetch parse", False, 100, tried=tried, done=["fetch"], failed_step=1)
    teach(api, "llm", True, 100, tried=tried)
    run.step()
    assert run.fail()["next"] == "llm"


def test_auto_stops_a_run_when_no_attempt_is_worth_its_cost(api):
    api.put_task(paths=[["ocr"]], cost_weight=1)
    teach(api, "ocr", False, 100, tried=[["ocr"]], failed_step=0, cost=0.5)
    # A few are retried all the same, so that a change would be noticed.
    answers = [Led(api).fail() for _ in range(10)]
    assert sum(answer["next"] is None and "worth its cost" in answer["why"] for answer in answers) >= 5


def test_a_run_whose_tries_are_free_has_them_all_however_hopeless(api):
    run = led(api, "a", "b", max_tries=3, learner="auto")
    for path in "ab":
        teach(api, path, False, 100, tried=[["a"], ["b"]], failed_step=0)
    answers = [run.fail(stderr=f"error: {word}") for word in "uvwxyz"]
    assert sorted(answer["step"] for answer in answers) == list("aaabbb")
    assert [answer["next"] is None for answer in answers] == [False] * 5 + [True]


def test_failed_alternatives_take_turns(api):
    run = led(api, "a", "b", max_tries=3)
    tried = [run.fail(stderr=f"error: {word}")["step"] for word in "uvwxyz"]
    assert [sorted(tried[at : at + 2]) for at in (0, 2, 4)] == [["a", "b"]] * 3
    assert run.next is None


def test_an_optional_step_that_fails_is_left_out(api):
    run = led(api, "fetch tidy", "fetch")
    run.step()
    assert run.fail()["complete"]
    assert len(run.finish()["ids"]) == 2
    assert counts(api) == {"fetch": (1, 0), "tidy": (1, 1)}


def test_another_allowed_step_changes_the_path_and_loses_the_probability(api):
    run = led(api, "fetch parse", "browser render")
    answer = run.step("browser")
    assert (answer["next"], answer["aside"]) == ("render", False)
    run.step(), run.finish()
    (outcome,) = outcomes(api)
    assert (outcome["path"], outcome["recommended"]) == (["browser", "render"], ["fetch", "parse"])
    assert "probability" not in outcome


def test_a_side_step_is_counted_and_leaves_the_route_alone(api):
    run = led(api, "fetch parse")
    run.step()
    assert [run.step("grep")["aside"], run.fail("cat")["next"]] == [True, "parse"]
    run.step(), run.finish()
    assert [outcome["path"] for outcome in outcomes(api)] == [["fetch", "grep", "cat", "parse"]]
    assert counts(api) == {"fetch": (1, 0), "grep": (1, 0), "cat": (1, 1), "parse": (1, 0)}


def test_a_bad_result_after_every_step_worked_counts_against_the_path_alone(api):
    run = led(api, "fetch parse")
    run.step(), run.step(), run.finish(False)
    assert counts(api) == {"fetch": (1, 0), "parse": (1, 0)}
    assert [api.path(["fetch", "parse"])[field] for field in ("runs", "successes")] == [1, 0]


def test_an_early_success_gives_no_credit_to_steps_that_never_ran(api):
    run = led(api, "fetch parse")
    run.step(), run.finish()
    assert counts(api) == {"fetch": (1, 0)}
    assert api.path(["fetch", "parse"])["runs"] == 0


def test_a_cancelled_run_teaches_nothing(api):
    run = led(api, "fetch parse")
    run.step()
    assert ok(run.post("finish", cancelled=True))["status"] == "cancelled"
    assert (outcomes(api)[0]["cancelled"], counts(api)) == (True, {})


def test_repeated_thoughts_are_flushed_and_send_the_run_to_another_family(api):
    near = [f"fetch clean {tool} save" for tool in "pqrstu"]
    run = led(api, *near, "cache llm")
    run.step(), run.step()
    answers = [run.fail(thought=SAME_IDEA, stderr=f"error: {word}") for word in "wxyz"]
    assert [answer["egi"] for answer in answers] == [0, 1, 1, 1]
    assert [answer["flushed"] for answer in answers] == [False, True, True, True]
    assert [(answer["stuck"], answer["done"]) for answer in answers] == [(False, 2)] * 3 + [(True, 0)]
    assert run.next == "cache"
    text = run.context()["text"]
    assert "flushed" in text
    assert "stale" not in text
    assert not run.step(thought="ask the model instead")["stuck"]
    assert "flushed" not in run.context()["text"]


@pytest.mark.parametrize("step", ["parse", "grep"], ids=["on the path", "beside it"])
def test_repeated_errors_do_the_same_whatever_the_ids_in_them(api, step):
    run = led(api, "fetch parse", "cache llm")
    run.step()
    stuck = [run.fail(step, stderr=f"error: job {uuid.uuid4()} took {n} s")["stuck"] for n in range(4)]
    assert (stuck, run.next) == ([False, False, False, True], "cache")
    assert counts(api) == {"fetch": (1, 0), step: (4, 4)}


def test_a_vast_space_is_left_for_a_distant_path_too(api):
    api.put_task(stages=[["start"], *([f"{letter}{n}" for letter in "abcdef"] for n in range(6))])
    run = Led(api)
    run.step()
    before = [run.fail(thought=SAME_IDEA) for _ in range(3)][-1]["path"]
    after = run.fail(thought=SAME_IDEA)
    assert (after["stuck"], after["done"]) == (True, 1)
    assert sum(one != other for one, other in zip(before, after["path"], strict=True)) >= 3


def test_a_lock_holds_through_failures_and_loops(api):
    run = led(api, "fetch parse", "fetch ocr", "cache llm")
    api.lock(["fetch", "parse"])
    run.step()
    answers = [run.fail(thought=SAME_IDEA) for _ in range(5)]
    assert [answer["next"] for answer in answers] == ["parse"] * 4 + [None]
    assert answers[3]["stuck"]
    assert all("locked" in answer["why"] for answer in answers)
    assert run.step("ocr")["aside"]


def test_a_pin_gives_way(api):
    run = led(api, "fetch parse", "fetch ocr")
    api.lock(["fetch", "parse"], k=0.99)
    run.step()
    assert run.fail()["next"] == "ocr"


@pytest.mark.parametrize(("locked", "cancelled"), [(["fetch", "ocr"], []), (["cache", "llm"], [True])])
def test_a_lock_that_comes_meanwhile_is_obeyed(api, locked, cancelled):
    run = led(api, "fetch parse", "fetch ocr", "cache llm")
    api.lock(locked)
    assert run.step()["path"] == locked
    assert [outcome["cancelled"] for outcome in outcomes(api)] == cancelled


def test_a_path_that_is_no_longer_declared_is_left(api):
    run = led(api, "fetch parse")
    api.put_task(paths=[["fetch", "ocr"]])
    assert run.step()["next"] == "ocr"


def test_a_blocked_step_is_never_named_and_its_failure_teaches_nothing(api):
    run = led(api, "fetch parse", "fetch ocr")
    ok(api.http.put("/v1/blocks/parse", json={}))
    assert run.step()["next"] == "ocr"
    ok(api.http.put("/v1/blocks/ocr", json={}))
    assert run.fail()["next"] is None
    assert "ocr" not in counts(api)
    problem(api.http.post("/v1/runs", json={"task": "t", "goal": "Ship it"}), 409, "blocked")
    ok(api.http.delete("/v1/blocks/parse"))
    assert run.step("wait")["next"] == "parse"


def test_an_attempt_as_long_as_a_path_may_be_is_closed_with_its_steps_counted(api, monkeypatch):
    run = led(api, "fetch parse")
    monkeypatch.setattr(limits, "PATH_STEPS", 5)
    run.step()
    for _ in range(9):
        run.step("grep")
    run.step(), run.finish()
    assert [outcome["success"] for outcome in outcomes(api)] == [False, False, True]
    assert counts(api) == {"fetch": (1, 0), "grep": (9, 0), "parse": (1, 0)}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    paths=st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=4), min_size=1, max_size=4),
    moves=st.lists(st.tuples(st.sampled_from([None, None, "a", "b", "z"]), st.booleans()), max_size=12),
    success=st.booleans(),
    learner=st.sampled_from(["auto", "thompson"]),
)
def test_whatever_the_agent_does_each_step_is_counted_once(api, paths, moves, success, learner):
    api.http.delete("/v1/tasks/t")
    api.put_task(paths=paths)
    run, ran, failed = Led(api, max_tries=2, learner=learner), Counter(), Counter()
    for number, (step, worked) in enumerate(moves):
        answer = run.step(step or run.next or "z", worked, thought=SAME_IDEA, id=str(number))
        assert answer["next"] is None or answer["path"] in paths
        ran[answer["step"]] += 1
        failed[answer["step"]] += not worked
    ending = run.finish(success)
    assert (ending["ids"], ending["warnings"]) == ([outcome["id"] for outcome in outcomes(api)], [])
    assert counts(api) == {step: (ran[step], failed[step]) for step in ran}
