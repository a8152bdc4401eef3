import random

import pytest

from tests.support.api import A, B, C, ok, running, runs


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running(f"sqlite:///{tmp_path_factory.mktemp('plans') / 'trodden.db'}") as api:
        yield api


def analyse(api, plan, task, **fields):
    return ok(api.http.post("/v1/analyze", json={"plan": plan, "task": task, **fields}))


def run_jobs(api, task, order, says_where=True, jobs=1500):
    """On one job in five, "fetch" and "browser" nearly always fail. Gives the mean success and calls."""
    draw, outcomes, successes, calls = random.Random(0).random, [], 0, 0
    for _ in range(jobs):
        hard, tried = draw() < 0.2, []
        chances = {"login": 1, "parse": 0.97} | dict.fromkeys(["fetch", "browser"], 0.1 if hard else 0.9)
        for path in order:
            failed = next((at for at, step in enumerate(path) if draw() > chances[step]), None)
            calls += len(path) if failed is None else failed + 1
            told = {"path": path, "failed_step": failed if says_where else None}
            outcomes.append({"task": task, **told, "success": failed is None, "tried": tried})
            if failed is None:
                successes += 1
                break
            tried = [*tried, told]
    api.report(outcomes)
    return successes / jobs, calls / jobs


def test_a_fallback_between_paths_has_the_chance_that_a_recommendation_gives(shared):
    shared.put_task("paths", paths=[A, B], attempts=2, learner="ucb")
    shared.report(runs(B, 74, 26, "paths"))
    truth, _ = run_jobs(shared, "paths", [A, B], says_where=False)
    shared.lock(A, "paths", k=0.99)
    answer = next(it for _ in range(20) if (it := shared.recommend("paths"))["plan"] == [A, B])
    found = analyse(shared, {"fallback": [{"sequence": A}, {"sequence": B}]}, "paths")
    assert found["success"] == pytest.approx(answer["job_success"]["mean"], abs=0.005)
    assert found["interval"]["low"] < truth < found["interval"]["high"] < 0.87
    assert "chance of 'browser' is as in the task's later attempts" in found["assumptions"][0]
    assert not any(
        "want of" in text or "flatters" in text for text in found["assumptions"] + found["warnings"]
    )


@pytest.mark.parametrize("says_where", [True, False])
def test_a_checkpoint_has_the_chance_and_the_calls_that_retries_had(shared, says_where):
    task = f"retried-{says_where}"
    truth, calls = run_jobs(shared, task, [A] * 3, says_where)
    found = analyse(shared, {"checkpoint": {"sequence": A}, "retries": 2}, task)
    assert truth < 0.88
    assert found["success"] == pytest.approx(truth, abs=0.015)
    assert found["interval"]["low"] < truth < found["interval"]["high"]
    if says_where:
        assert found["calls"] == pytest.approx(calls, rel=0.02)


def test_a_step_that_only_ever_stood_in_is_known_by_the_step_that_it_followed(shared):
    truth, _ = run_jobs(shared, "steps", [["login", "fetch"], ["login", "browser"]])
    found = analyse(shared, {"sequence": ["login", {"fallback": ["fetch", "browser"]}]}, "steps")
    assert (found["success"], found["warnings"]) == (pytest.approx(truth, abs=0.005), [])
    assert "Only later attempts" in analyse(shared, "browser", "steps")["warnings"][0]


@pytest.mark.parametrize("plan", [{"sequence": A}, "fetch", {"fallback": ["fetch", "browser"]}])
def test_advice_has_the_figures_that_its_plans_analyse_to(shared, plan):
    task = f"advice-{len(str(plan))}"
    run_jobs(shared, task, [A, A, B], jobs=400)
    found = analyse(shared, plan, task, budget=0.15)
    assert {"retry", "redundancy"} <= {item["kind"] for item in found["advice"]}
    assert found["revised"]["within_budget"]
    for item in [*found["advice"], found["revised"]]:
        assert item["success"] < 0.92
        assert analyse(shared, item["plan"], task)["success"] == pytest.approx(item["success"], abs=1e-9)


@pytest.mark.parametrize("path", [B, ["browser"]])
def test_a_retry_never_seen_goes_by_the_paths_other_later_attempts(shared, path):
    task, whole = f"unseen-{len(path)}", {"sequence": path}
    shared.report(runs(path, 70, 30, task) + runs(path, 20, 80, task, tried=[A]))
    for plan in ({"fallback": [whole, whole]}, {"checkpoint": whole, "retries": 1}):
        assert analyse(shared, plan, task)["success"] == pytest.approx(1 - 0.3 * 0.8, abs=0.01)


def test_independence_is_owned_up_to_where_nothing_is_known(shared):
    run_jobs(shared, "partly", [A, B], jobs=200)
    shared.report(runs(C, 9, 1, "partly"))
    found = analyse(shared, {"fallback": [{"sequence": path} for path in (A, B, C)]}, "partly")
    assert "'browser' is as in" in found["assumptions"][0]
    assert "tries of 'cache' are taken as independent" in found["assumptions"][1]
    hopeful = analyse(shared, {"fallback": ["fetch", {"step": "browser", "p": 0.9}]}, "partly")
    assert hopeful["steps"][1]["p"] == 0.9
    assert "Independence flatters" in hopeful["warnings"][0]


@pytest.mark.parametrize("retried", [{"step": "a", "retries": 2}, {"checkpoint": "a", "retries": 2}])
def test_retries_take_as_long_side_by_side_as_alone(shared, retried):
    task, timed = f"timed-{len(str(retried))}", {"steps": [{"name": "a", "latency_ms": 100, "error": "E"}]}
    shared.report(runs(["a"], 50, 0, task) + runs(["a"], 0, 1, task, **timed))
    shared.report(runs(["a"], 50, 50, task) + runs(["a"], 2, 48, task, tried=[["a"]]))
    alone = analyse(shared, retried, task)
    beside = analyse(shared, {"all": [retried, {"step": "b", "p": 1, "latency_ms": 0}]}, task)
    assert alone["latency_ms"] == pytest.approx(100 * alone["calls"]) == beside["latency_ms"]
    assert alone["calls"] > 1.6
