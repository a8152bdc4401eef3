"""What an outcome teaches about its path and its steps."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.api import A, B, C, ok, running, runs
from tests.support.servers import wait_for
from trodden_learners.registry import LEARNERS

LONG = ["a", "b", "c"]


def step_counts(api, task="t"):
    return {step: (item["runs"], item["failures"]) for step, item in api.steps(task).items()}


def told(*verdicts):
    return [{"name": name, "success": success} for name, success in zip(LONG, verdicts, strict=False)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"success": True}, [(1, 0), (1, 0), (1, 0)]),
        ({"success": False, "failed_step": "b"}, [(1, 0), (1, 1), (0, 0)]),
        ({"success": False, "failed_step": 0}, [(1, 1), (0, 0), (0, 0)]),
        ({"success": False}, [(0, 0), (0, 0), (0, 0)]),
        ({"success": False, "steps": told(True, False)}, [(1, 0), (1, 1), (0, 0)]),
        ({"success": False, "steps": told(True, True, True)}, [(1, 0), (1, 0), (1, 0)]),
        ({"success": True, "steps": told(False, True, True)}, [(1, 1), (1, 0), (1, 0)]),
        ({"success": False, "steps": told(False, True), "failed_step": 2}, [(1, 1), (1, 0), (1, 1)]),
        ({"success": False, "steps": [{"name": "a"}, {"name": "b", "error": "x"}]}, [(1, 0), (1, 1), (0, 0)]),
        ({"success": True, "done": ["a"]}, [(0, 0), (1, 0), (1, 0)]),
        ({"success": False, "done": ["a"], "steps": told(True, False)}, [(0, 0), (1, 1), (0, 0)]),
        ({"success": False, "done": ["a"], "steps": told(True, False)[1:]}, [(0, 0), (1, 1), (0, 0)]),
        ({"cancelled": True, "steps": told(True, False)}, [(0, 0), (0, 0), (0, 0)]),
    ],
)
def test_each_step_gets_its_own_credit(api, fields, expected):
    api.report({"task": "t", "path": LONG, **fields})
    assert step_counts(api) == dict(zip(LONG, expected, strict=True))


def test_a_repeated_step_counts_each_time(api):
    api.report({"task": "t", "path": ["a", "a", "a"], "success": False, "failed_step": 1})
    assert step_counts(api) == {"a": (2, 1)}


def test_a_failure_teaches_about_an_unrun_path_that_shares_the_step(api):
    api.put_task(paths=[A, ["fetch", "llm"], ["browser", "llm"]])
    api.report(runs(A, 0, 20, failed_step="fetch"))
    assert (
        api.path(["fetch", "llm"])["success"]["high"] < 0.4 < api.path(["browser", "llm"])["success"]["mean"]
    )


def test_a_resumed_run_stays_out_of_k_and_of_its_paths_counts(api):
    api.report(runs(A, 2) + runs(["fetch", "llm"], 5, done=["fetch"]))
    assert (api.path(A)["k"], api.path(["fetch", "llm"])["runs"]) == (1.0, 0)
    assert api.get("/v1/tasks/t")["outcomes"] == 7


def test_cancelled_runs_are_shown_but_change_no_estimate(api):
    api.report(runs(A, 200) + runs(B, 1))
    before = api.path(A)
    api.report([{"task": "t", "path": A, "cancelled": True}] * 20)
    assert api.path(A) == before | {"cancelled": 20}
    assert api.get("/v1/tasks/t/outcomes")["items"][0]["cancelled"] is True


def test_steps_show_their_cost_latency_and_commonest_errors(api):
    def failure(error):
        steps = [{"name": "fetch", "success": False, "cost": 0.5, "latency_ms": 30, "error": error}]
        return {"task": "t", "path": A, "success": False, "steps": steps}

    api.report([failure("refused"), failure("timed out"), failure("timed out")])
    fetch = api.steps()["fetch"]
    assert (fetch["cost"], fetch["latency_ms"]) == (0.5, 30)
    assert fetch["errors"] == [{"error": "timed out", "count": 2}, {"error": "refused", "count": 1}]
    assert api.path(A)["cost"] == 0.5


def test_steps_add_up_across_tasks(api):
    api.report(runs(A, 0, 2, failed_step="parse") + runs(B, 3, task="u"))
    parse = api.items("/v1/steps")[0]
    assert (parse["step"], parse["runs"], parse["failures"], parse["tasks"]) == ("parse", 5, 2, 2)


@pytest.mark.parametrize(
    ("weight", "field", "scale"), [("cost_weight", "cost", 1), ("latency_weight", "latency_ms", 1000)]
)
def test_an_unknown_price_is_not_free(api, weight, field, scale):
    api.put_task(learner="epsilon_greedy", **{weight: 0.5})
    api.report(runs(A, 50, **{field: 0.01 * scale}) + runs(B, 50, **{field: 1.0 * scale}) + runs(C, 50))
    ranked = api.get("/v1/tasks/t/learners/epsilon_greedy")["paths"]
    assert [item["path"] for item in ranked] == [A, C, B]
    assert api.path(C)[field] is None


def test_reward_outranks_bare_success(api):
    api.report(runs(A, 50, reward=0.2) + runs(B, 50, reward=0.9))
    assert api.recommend(learner="ucb")["path"] == B


@pytest.mark.parametrize("learner", ["auto", "recency", "thompson"])
@pytest.mark.parametrize("history", [20, 1000])
def test_after_a_retraction_learners_are_as_if_it_never_came(api, learner, history):
    for task in ("clean", "mended"):
        api.put_task(task, paths=[A, B])
        api.report(runs(A, history, 5, task=task) + runs(B, 8, 2, task=task))

    def values(task):
        return {
            tuple(p["path"]): p["value"] for p in api.get(f"/v1/tasks/{task}/learners/{learner}")["paths"]
        }

    clean = values("mended")
    wrong = api.report(runs(A, 0, 10, task="mended", failed_step=0))["ids"]
    assert values("mended") != pytest.approx(clean)
    for outcome_id in wrong:
        ok(api.http.delete(f"/v1/tasks/mended/outcomes/{outcome_id}"))
    wait_for(lambda: values("mended") == pytest.approx(values("clean")))


def test_every_learner_answers_from_the_whole_history(api):
    """The good path's runs are all older than those that memory keeps one by one."""
    api.report(runs(C, 900, 100) + runs(A, 300, 2700) + runs(B, 300, 2700))
    for learner in LEARNERS:
        ranked = api.get(f"/v1/tasks/t/learners/{learner}")["paths"]
        assert ranked[0]["path"] == C, learner


_steps = st.lists(st.sampled_from("abc"), min_size=1, max_size=3)
_outcomes = st.builds(
    lambda path, success, blamed, cancelled, day: {
        "path": path,
        "success": success,
        "failed_step": None if success or blamed is None else blamed % len(path),
        "cancelled": cancelled,
        "at": f"2020-01-0{day}T00:00:00Z",
    },
    _steps,
    st.booleans(),
    st.none() | st.integers(0, 2),
    st.sampled_from([False, False, True]),
    st.integers(1, 4),
)


def test_correcting_equals_having_reported_rightly(sqlite_url):
    with running(sqlite_url) as api:

        @settings(max_examples=40)
        @given(st.lists(st.tuples(_outcomes, st.none() | _outcomes), min_size=1, max_size=6))
        def check(pairs):
            for task in ("mended", "right"):
                api.http.delete(f"/v1/tasks/{task}")
                api.put_task(task, k_window=3)
            ids = api.report([first | {"task": "mended"} for first, _ in pairs])["ids"]
            for outcome_id, (_, right) in zip(ids, pairs, strict=True):
                target = f"/v1/tasks/mended/outcomes/{outcome_id}"
                ok(api.http.delete(target) if right is None else api.http.patch(target, json=right))
            api.report([right | {"task": "right"} for _, right in pairs if right])

            def counts(task):
                return {
                    p: [item[f] for f in ("runs", "successes", "cancelled", "k")]
                    for p, item in api.paths(task).items()
                }

            assert counts("mended") == counts("right")
            assert step_counts(api, "mended") == step_counts(api, "right")

        check()
