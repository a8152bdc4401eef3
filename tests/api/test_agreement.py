"""One question has one answer, wherever it is asked."""

import re

import pytest

from tests.support.api import A, B, C, ok, runs
from tests.support.pages import visit, words
from trodden_learners.registry import LEARNERS

SHARING_FETCH = ["fetch", "llm"]


def planned(api, path, **fields):
    return ok(api.http.post("/v1/analyze", json={"task": "t", "plan": {"sequence": path}, **fields}))


def everywhere(api, path):
    """The path's chance, having checked that recommendations, lists and plans agree on it."""
    success = api.path(path)["success"]
    assert api.recommend(candidates=[path])["success"] == pytest.approx(success)
    assert api.recommend(candidates=[path], learner="ucb")["success"] == pytest.approx(success)
    assert planned(api, path)["success"] == pytest.approx(success["mean"], abs=0.005)
    return success["mean"]


def test_six_failures_show_alike_in_the_api_and_the_dashboard(api):
    api.report(runs(A, 100) + runs(A, 0, 6))
    assert everywhere(api, A) == pytest.approx(4.5 / 11)
    assert "slumped to 41%" in words(visit(api, "/tasks/t"))
    answer = api.recommend()
    assert "much worse" in answer["warnings"][0]
    assert answer["why"].endswith("but in 4 of its last 10.")
    assert (api.path(A)["degraded"], api.lock(A)["degraded"]) == (True, True)
    api.report(runs(A, 30))
    assert everywhere(api, A) == pytest.approx(130.5 / 137)
    assert (api.path(A)["degraded"], api.get("/v1/tasks/t/lock")["degraded"]) == (False, False)


def test_an_outage_shows_in_plans_and_in_every_path_through_the_step(api):
    api.put_task(paths=[A, SHARING_FETCH, ["fetch", "ocr"], B], fragility_budget=0.1)
    api.report(runs(SHARING_FETCH, 100) + runs(B, 100) + runs(A, 950) + runs(A, 0, 50, failed_step="fetch"))
    assert everywhere(api, A) == pytest.approx(0.5 / 31)
    assert everywhere(api, SHARING_FETCH) == pytest.approx(0.016, abs=0.001)
    assert api.path(["fetch", "ocr"])["success"]["high"] < 0.2
    assert everywhere(api, B) > 0.99
    assert (planned(api, A)["within_budget"], planned(api, A)["weakest"]) == (False, "fetch")
    assert {step: row["degraded"] for step, row in api.steps().items() if row["runs"]} == {
        "fetch": True,
        "parse": False,
        "llm": False,
        "browser": False,
    }
    assert api.steps()["fetch"]["success"]["mean"] == pytest.approx(0.5 / 31)
    assert "'fetch' has worked in 0 of its last 30" in api.recommend(candidates=[SHARING_FETCH])["why"]


def test_a_step_that_never_worked_after_another_has_not_got_worse(api):
    api.report(runs(A, 200) + runs(B, 0, 50, failed_step="parse"))
    assert everywhere(api, A) > 0.99
    assert not api.steps()["parse"]["degraded"]


def test_old_failures_that_are_reported_late_are_no_fall(api):
    api.report(runs(A, 100) + runs(A, 0, 10, failed_step=0, at="2020-01-01T00:00:00Z"))
    assert everywhere(api, A) == pytest.approx(100.5 / 111)


def test_a_plan_is_not_blamed_for_another_paths_unexplained_failures(api):
    api.report(runs(A, 285, 15) + runs(B, 150, 150))
    assert everywhere(api, A) == pytest.approx(285.5 / 301)
    interval, success = planned(api, A)["interval"], api.path(A)["success"]
    assert [interval["low"], interval["high"]] == pytest.approx([success["low"], success["high"]], abs=0.005)


def test_a_path_never_run_is_judged_by_its_steps_alike(api):
    api.put_task(paths=[A, C, SHARING_FETCH])
    api.report(runs(A, 8) + runs(A, 0, 2, failed_step=0) + runs(C, 6) + runs(C, 0, 3, failed_step=1))
    assert everywhere(api, SHARING_FETCH) == pytest.approx(8.5 / 11 * 6.5 / 10)


def quoted(answer):
    return [int(figure) / 100 for figure in re.findall(r"(\d+)% (?:likely|chance) to work", answer["why"])]


@pytest.mark.parametrize("fields", [{}, {"context": {"kind": "pdf"}}, {"user": "ann"}])
def test_why_quotes_no_chance_but_the_answers(api, fields):
    api.report(runs(A, 300, **fields) + runs(["browser", "llm"], 300, **fields) + runs(B, 1, **fields))
    for learner in LEARNERS:
        answer = api.recommend(learner=learner, candidates=[B, C], **fields)
        assert quoted(answer) in ([], [pytest.approx(answer["success"]["mean"], abs=0.0051)])
    assert bool(quoted(api.recommend(**fields))) == bool(fields)


def test_a_newly_linked_task_gives_the_chance_that_it_borrows(api):
    api.report(runs(A, 97, 3, task="old") + runs(B, 20, 80, task="old"))
    api.put_task(paths=[A, B], links=["old"])
    answer = next(answer for _ in range(50) if (answer := api.recommend())["path"] == A)
    assert answer["success"]["mean"] > 0.85
    assert quoted(answer) == [pytest.approx(answer["success"]["mean"], abs=0.0051)]
    assert api.path(A)["success"] == pytest.approx(answer["success"])
    assert api.path(B)["success"] == pytest.approx(answer["fallbacks"][0]["success"])


def test_a_fallback_is_judged_in_the_requests_context(api):
    pdf, html = {"context": {"kind": "pdf"}}, {"context": {"kind": "html"}}
    api.report((runs(A, 1, **pdf) + runs(C, 0, 1, **pdf) + runs(A, 0, 1, **html) + runs(C, 1, **html)) * 50)
    [fallback] = api.recommend(**pdf)["fallbacks"]
    assert fallback["success"] == pytest.approx(api.recommend(candidates=[C], **pdf)["success"], abs=1e-4)
    assert fallback["success"]["mean"] < 0.2


def test_dry_runs_suppress_what_serving_does(api):
    api.put_task(paths=[A, C], learner="ucb")
    api.report(runs(A, 6, 4) + [{"task": "t", "path": C, "cancelled": True}] * 10)
    served = {(tuple(a["path"]), a["probability"]) for a in (api.recommend() for _ in range(300))}
    assert served == {(tuple(A), 0.98), (tuple(C), 0.02)}
    page = words(visit(api, "/tasks/t/try?user="))
    assert "seldom offered" in page
    assert page.count("Or, at 2%: cache › llm") == len(LEARNERS)
    assert [row["path"] for row in api.get("/v1/tasks/t/learners/ucb")["paths"]] == [A]


def test_insight_leaves_out_what_is_blocked_or_over_budget(api):
    api.put_task(paths=[A, B, C], fragility_budget=0.5)
    api.report(runs(A, 100) + runs(B, 8, 2) + runs(C, 0, 30))
    ok(api.http.put("/v1/blocks/fetch"))
    assert [row["path"] for row in api.get("/v1/tasks/t/learners/auto")["paths"]] == [B]


def test_a_dead_steps_failure_elsewhere_does_not_clear_it(api):
    api.report(runs(A, 950) + runs(A, 0, 50, failed_step="fetch"))
    before = api.steps()
    [stray] = api.report(runs(["login", "fetch"], 0, 1, failed_step="fetch"))["ids"]
    assert api.steps()["fetch"]["success"] == before["fetch"]["success"]
    ok(api.http.delete(f"/v1/tasks/t/outcomes/{stray}"))
    assert api.steps() == before


@pytest.mark.parametrize("learner", ["auto", "contextual", "contextual+collaborative"])
def test_a_context_hides_no_outage_and_is_not_blamed_for_anothers(api, learner):
    pdf, html = {"context": {"kind": "pdf"}}, {"context": {"kind": "html"}}
    api.report(
        (runs(A, 1, **pdf) + runs(A, 1, **html)) * 450 + (runs(A, 0, 1, **pdf) + runs(A, 0, 1, **html)) * 25
    )
    answer = api.recommend(learner=learner, **pdf)
    assert (answer["success"]["mean"] < 0.2, answer["degraded"]) == (True, True)
    api.report(runs(A, 100, task="u", **pdf) + runs(A, 0, 50, task="u", **html))
    assert api.recommend("u", learner=learner, **pdf)["success"]["mean"] > 0.8


def test_a_lock_does_not_hide_what_a_link_lends(api):
    api.report(runs(A, 290, 10, task="old"))
    api.put_task(paths=[A, B], links=["old"])
    api.lock(A)
    assert api.recommend()["success"] == pytest.approx(api.path(A)["success"])
    assert api.path(A)["success"]["mean"] > 0.9


@pytest.mark.parametrize(
    "terms", [{}, {"context": {"repo": "web"}}, {"attempts": 3}, {"learner": "thompson"}], ids=str
)
def test_a_composed_shortcut_is_not_promised_until_a_run_shows_it_enough(api, terms):
    mend, shortcut = ["edit", "test"], ["search", "edit", "test", "submit"]
    api.put_task(compose=True)
    api.report(
        runs(["search", *mend * 2, "submit"], 200) + runs(["search", *mend * 8], 0, 50, failed_step=16)
    )
    answer = api.recommend(done=["search", *mend * 6], **terms)
    for each in (answer, *answer["fallbacks"]):
        assert each["success"]["mean"] <= 0.5
        assert each["success"]["low"] < 0.05
    assert "No run has shown that this path is enough" in answer["warnings"][0]
    assert (answer["degraded"], len(answer["warnings"])) == (False, 1)

    assert api.recommend(candidates=[shortcut], **terms)["success"]["mean"] <= 0.5
    api.report(runs(shortcut, 30))
    proven = api.recommend(candidates=[shortcut], **terms)
    assert (proven["success"]["mean"] > 0.9, proven["warnings"]) == (True, [])


def test_a_declared_path_is_taken_to_be_enough(api):
    api.put_task(compose=True)
    api.report(runs(A, 100) + runs(C, 100))
    assert api.recommend(candidates=[SHARING_FETCH])["success"]["mean"] < 0.5
    api.put_task(paths=[A, C, SHARING_FETCH])
    assert everywhere(api, SHARING_FETCH) > 0.98
