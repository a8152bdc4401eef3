"""`tried`, `attempts` and `job`, from the request to the outcome."""

import json

import pytest

from tests.support.api import A, B, C, problem, runs


def test_the_decision_carries_the_job_to_its_outcome(api):
    api.put_task(paths=[A, B, C], attempts=3)
    failed = {"path": A, "failed_step": A[-1], "error": "TimeoutError: no answer after 30s"}
    answer = api.recommend(tried=[failed], job="invoice-7")
    assert (answer["plan"][0], answer["give_up"]) == (answer["path"], False)
    assert answer["path"] != A
    assert len(answer["plan"]) == 2
    api.report({"decision_id": answer["decision_id"], "success": True})
    [stored] = api.items("/v1/tasks/t/outcomes")
    kind = "TimeoutError: no answer after <n>s"
    assert (stored["job"], stored["tried"]) == (
        "invoice-7",
        [failed | {"failed_step": len(A) - 1, "error": kind}],
    )
    assert (api.path(answer["path"])["runs"], api.path(answer["path"])["k"]) == (0, 0)


def test_a_single_attempt_is_its_own_plan(api):
    api.put_task(paths=[A, B])
    answer = api.recommend()
    assert (answer["plan"], answer["job_success"], answer["give_up"]) == (
        [answer["path"]],
        answer["success"],
        False,
    )


def test_it_gives_up_when_no_attempt_is_left(api):
    api.put_task(paths=[A, B, C])
    answer = api.recommend(tried=[A])
    assert (answer["give_up"], answer["path"] in (B, C)) == (True, True)
    assert "`attempts` is 1" in answer["why"]
    assert not api.recommend(tried=[A], attempts=2)["give_up"]
    assert not api.get("/v1/recommend", task="t", attempts=2, tried=json.dumps([A]))["give_up"]


@pytest.mark.parametrize("learner", ["auto", "ucb"])
def test_the_jobs_chance_follows_how_failures_go_together(api, learner):
    """B works as often as A does, and never where A has failed."""
    api.put_task(paths=[A, B], learner=learner)
    for _ in range(25):
        api.report(runs(A, 3, 1) + runs(B, 2, 1) + runs(B, 0, 1, tried=[A]) + runs(A, 0, 1, tried=[B]))
    answer = api.recommend(attempts=2)
    assert answer["fallbacks"][0]["success"]["mean"] < 0.15
    assert answer["job_success"]["mean"] < 0.82


def test_tried_combines_with_done_and_avoid(api):
    api.put_task(stages=[["a", "b"], ["x", "y", "z"]], attempts=3)
    answer = api.recommend(done=["a"], avoid=["y"], tried=[{"path": ["a", "x"], "failed_step": "x"}])
    assert answer["path"] == ["a", "z"]


def test_a_pin_is_for_first_attempts_and_a_lock_ends_the_job(api):
    api.put_task(paths=[A, B], attempts=2)
    api.lock(A, k=0.99)
    assert api.recommend(tried=[A])["path"] == B
    api.lock(A)
    answer = api.recommend(tried=[A])
    assert (answer["path"], answer["give_up"]) == (A, True)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"tried": ["fetch"]}, "tried[0]: should be a path"),
        ({"tried": [{"path": ["a"], "failed_step": "b"}]}, "tried[0].failed_step: 'b' is not a step"),
        ({"tried": [["a"]] * 33}, "the limit is 32"),
        ({"attempts": 11}, "attempts: should be less than or equal to 10"),
    ],
)
def test_a_bad_job_is_refused_by_name(api, fields, said):
    api.put_task(paths=[A])
    problem(api.http.post("/v1/recommend", json={"task": "t", **fields}), 422, said)
