import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.api import A, B, C, ok, problem, running, runs
from tests.support.jobs import report_jobs
from trodden.domain.reading import settled_attempts


def test_a_task_gives_its_jobs_and_what_each_later_attempt_rescues(sqlite_url):
    with running(sqlite_url) as api:
        report_jobs(api)
        task = api.get("/v1/tasks/t")
    jobs = task["jobs"]
    assert (jobs["count"], jobs["successes"], jobs["latency_ms"]) == (100, 93, None)
    assert jobs["cost"] == pytest.approx((100 + 40 * 4 + 6 * 10) / 100)
    assert (task["success"]["mean"], jobs["success"]["mean"]) == pytest.approx((0.6, 0.93), abs=0.005)
    rescues = [(each["attempt"], each["runs"], each["successes"], each["cost"]) for each in jobs["later"]]
    assert rescues == [(2, 40, 30, 4), (3, 6, 3, 10)]
    with running(sqlite_url) as api:
        assert [item["jobs"] for item in api.items("/v1/tasks")] == [jobs]
        assert api.items("/v1/steps")[0]["later"]["failures"] == 10


def test_a_job_counts_though_its_first_attempt_was_never_reported(api):
    api.report(runs(A, 2, 1, cost=1) + runs(B, 4, 1, tried=[A]))
    jobs = api.get("/v1/tasks/t")["jobs"]
    assert (jobs["count"], jobs["successes"], jobs["cost"]) == (7, 6, pytest.approx(8 / 7))


def test_what_is_only_ever_a_fallback_keeps_its_record(api):
    report_jobs(api)
    report_jobs(api, "other")
    api.report(runs(B, 1, tried=[A], done=B[:1], cost=45))
    assert list(api.paths()) == [tuple(A), tuple(B), tuple(C)]
    path, step = api.path(B), api.steps()["browser"]
    assert (path["runs"], path["k"], path["cost"], api.path(A)["later"]) == (0, 0, 4, None)
    assert (path["later"]["runs"], path["later"]["successes"], path["later"]["cost"]) == (41, 31, 5)
    assert (step["runs"], step["later"]["runs"], step["later"]["failures"], step["cost"]) == (40, 40, 10, 4)
    assert step["errors"] == [{"error": "timed out after <n>s", "count": 10}]
    shared = api.items("/v1/steps")[0]
    assert (shared["step"], shared["tasks"], shared["later"]["runs"]) == ("browser", 2, 80)


def test_a_fallback_whose_decisions_are_reported_lacks_no_outcomes(api):
    api.put_task(paths=[A, B], attempts=2, learner="ucb")
    for _ in range(40):
        api.report({"decision_id": api.recommend(tried=[A])["decision_id"], "success": True})
    assert (api.path(B)["suggested"], api.path(B)["missing_outcomes"]) == (40, False)


def test_outcomes_are_found_by_their_job(stored):
    job = 'order "7" 100%_é'
    stored.report(runs(A, 0, 1, job=job, id="first") + runs(A, 3, context={"job": job}))
    stored.report(
        runs(A, 2, job=job.upper()) + runs(B, 1, job=job, tried=[A], id="second") + runs(A, 1, id="x")
    )

    def ids():
        found, cursor = [], ""
        while cursor is not None:
            page = stored.get("/v1/tasks/t/outcomes", job=job, limit=1, cursor=cursor)
            found, cursor = found + [item["id"] for item in page["items"]], page["next"]
        return found

    assert ids() == ["second", "first"]
    ok(stored.http.patch("/v1/tasks/t/outcomes/x", json={"job": job}))
    ok(stored.http.patch("/v1/tasks/t/outcomes/first", json={"job": None}))
    assert ids() == ["x", "second"]
    problem(stored.http.get("/v1/tasks/t/outcomes?job=%00"), 422, "job")


def test_a_correction_moves_an_attempt_within_its_job(api):
    api.put_task(paths=[B])
    api.report([*runs(A, 0, 1), {"decision_id": api.recommend()["decision_id"], "success": True, "id": "x"}])
    before = api.get("/v1/tasks/t")["jobs"]
    tried = [{"path": A, "failed_step": "parse", "error": "line 12 is bad"}]
    moved = ok(api.http.patch("/v1/tasks/t/outcomes/x", json={"tried": tried}))
    assert moved["tried"] == [{"path": A, "failed_step": 1, "error": "line <n> is bad"}]
    assert "probability" not in moved
    jobs = api.get("/v1/tasks/t")["jobs"]
    assert (before["count"], jobs["count"], jobs["successes"], api.path(B)["runs"]) == (2, 1, 1, 0)
    ok(api.http.patch("/v1/tasks/t/outcomes/x", json={"tried": None}))
    assert (api.get("/v1/tasks/t")["jobs"], api.path(B)["later"]) == (before, None)


def test_a_later_decision_reported_as_a_first_attempt_gives_no_probability(api):
    api.put_task(paths=[A, B], attempts=2, learner="ucb")
    api.report(
        {"decision_id": api.recommend(tried=[A])["decision_id"], "success": True, "tried": [], "id": "x"}
    )
    assert {"tried", "probability"}.isdisjoint(api.get("/v1/tasks/t/outcomes/x"))


PIECES = ["/tmp/a.txt", "404", "500 Internal", "0x1f", "2026-01-01", "a1b2", "token=x", "\n", " ", "{", ": "]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("2026-01-010x1f0x1f failed")
def test_settling_attempts_again_changes_nothing(error):
    settled = settled_attempts([{"path": A, "failed_step": "parse", "error": error}])
    assert settled_attempts(settled) == settled
