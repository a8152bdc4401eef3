"""A goal's status and warning, over HTTP."""

from tests.support.api import A, B, problem, runs


def status(api):
    return api.get("/v1/tasks/t")["goal_status"]


def test_the_status_is_of_whole_jobs_and_takes_corrections(api):
    api.put_task(paths=[A, B], attempts=2)
    api.report(runs(A, 8, 2, cost=1, latency_ms=100))
    assert status(api) is None
    api.put_task(goal={"min_success": 0.85, "max_p95_ms": 1000})
    [rescue] = api.report(runs(B, 1, tried=[A], cost=10, latency_ms=950))["ids"]
    assert status(api) == {"met": False, "success": 0.9, "p95_ms": 1050, "cost": 2, "jobs": 10}
    api.http.delete(f"/v1/tasks/t/outcomes/{rescue}")
    assert status(api) == {"met": True, "success": 0.8, "p95_ms": 100, "cost": 1, "jobs": 10}
    api.put_task(goal=None)
    assert status(api) is None


def test_a_goal_out_of_reach_gets_the_nearest_and_a_warning(api):
    api.put_task(paths=[A, B], goal={"min_success": 0.99})
    api.report(runs(A, 50, 50, cost=1) + runs(B, 85, 15, cost=10))
    answers = [api.recommend() for _ in range(10)]
    assert [answer["path"] for answer in answers].count(B) > 7
    assert "min_success" in answers[0]["warnings"][0]
    assert status(api)["met"] is False


def test_a_bad_goal_is_refused_by_name(api):
    problem(api.http.put("/v1/tasks/t", json={"goal": {"min_success": 90}}), 422, "goal.min_success")
