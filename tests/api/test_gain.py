"""The baseline's arm, the gain over it, and the caps on new paths."""

import json
import random
from collections import Counter

import pytest

from tests.support.api import A, B, C, ok, problem, running, runs
from tests.support.pages import block, submit, visit, words


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(1)


def ask(api, times, **fields):
    return [api.recommend(**fields) for _ in range(times)]


def outcome(answer, success, **fields):
    return {"decision_id": answer["decision_id"], "success": success, **fields}


def gain(api, task="t"):
    return api.get(f"/v1/tasks/{task}/gain")


def play(api, jobs=200, **fields):
    """The baseline fails at a cost of 2, and the other arm works for 1."""
    first = ask(api, jobs, **fields)
    held = [answer["mode"] == "baseline" for answer in first]
    reports = [outcome(a, not own, cost=1 + own, latency_ms=100) for a, own in zip(first, held, strict=True)]
    return api.report(reports)["ids"], held


def test_a_first_attempts_probability_is_over_both_arms(api):
    api.put_task(paths=[A, B], learner="epsilon_greedy", params={"epsilon": 0.5}, learning_weight=0)
    api.report(runs(A, 10, 20) + runs(B, 30))
    alone = {tuple(answer["path"]): answer["probability"] for answer in ask(api, 20)}
    api.put_task(baseline={"paths": [A], "share": 0.4})
    answers = [api.recommend(job=f"j{number}") for number in range(100)]
    for answer in answers:
        expected = 0.6 * alone[tuple(answer["path"])] + 0.4 * (answer["path"] == A)
        assert answer["probability"] == pytest.approx(expected)
        assert "would_choose" not in answer
    assert 28 < sum(answer["mode"] == "baseline" for answer in answers) < 52


@pytest.mark.parametrize("by", ["job", "user"])
def test_a_job_or_a_user_has_one_arm_on_every_replica_and_attempt(api, sqlite_url, by):
    api.put_task(paths=[A, B, C], attempts=3, baseline={"paths": [A, B], "share": 0.5, "by": by})
    first = {name: api.recommend(**{by: name}) for name in map(str, range(20))}
    assert {answer["mode"] for answer in first.values()} == {"learned", "baseline"}
    with running(sqlite_url) as other:
        for name, answer in first.items():
            again = other.recommend(**{"job": "another", by: name}, tried=[answer["path"]])
            assert again["mode"] == answer["mode"]
            if answer["mode"] == "baseline":
                assert (answer["plan"], again["path"], again["give_up"]) == ([A, B], B, False)


def test_a_job_without_an_id_keeps_its_arm_though_both_begin_alike(api, sqlite_url):
    api.put_task(paths=[A, B, C], attempts=2, baseline={"paths": [A, B], "share": 0.5})
    api.report(runs(A, 200) + runs(B, 0, 50) + runs(C, 0, 50))
    seen = {}
    for number in range(20):
        first = api.recommend(context={"n": number // 2})
        assert api.recommend(context={"n": number // 2}, tried=[first["path"]])["mode"] == first["mode"]
        api.report(outcome(first, False))
        seen[number // 2] = first
    assert {answer["mode"] for answer in seen.values() if answer["path"] == A} == {"learned", "baseline"}
    with running(sqlite_url) as other:
        for number, first in seen.items():
            assert other.recommend(context={"n": number}, tried=[first["path"]])["mode"] == first["mode"]


def test_the_order_yields_to_blocks_locks_and_avoid(api):
    api.put_task(paths=[A, B, C], attempts=5, baseline={"paths": [A, A, B], "share": 1})
    told = [api.recommend(tried=[A, A, B][:failed]) for failed in range(4)]
    assert [(each["path"], each["give_up"]) for each in told] == [
        (A, False),
        (A, False),
        (B, False),
        (B, True),
    ]
    assert api.recommend(avoid=["fetch"])["path"] == B
    block(api, "parse")
    outside = api.recommend()
    assert (outside["path"], outside["mode"], outside["probability"]) == (C, "learned", 1)
    api.lock(C)
    locked = api.recommend()
    api.report([outcome(outside, True), outcome(locked, True)])
    assert (locked["mode"], gain(api)["jobs"]) == ("locked", {"baseline": 0, "learned": 0})


def test_a_baseline_is_checked_and_can_start_a_task(api):
    api.put_task(baseline={"paths": [A]})
    assert api.recommend()["path"] == A
    problem(api.http.put("/v1/tasks/t", json={"paths": [B]}), 422, "paths:", "baseline's path")
    api.put_task(paths=[B], baseline=None)
    problem(api.http.get("/v1/tasks/t/gain"), 404, "no baseline")
    for wrong in (
        {"paths": [A]},
        {"paths": []},
        {"paths": [B], "share": 1e-300},
        {"paths": [B], "by": "day"},
    ):
        problem(api.http.put("/v1/tasks/t", json={"baseline": wrong}), 422, "baseline.")


def test_a_job_counts_once_with_all_its_attempts(api):
    api.put_task(paths=[A, B, C], attempts=2, learner="ucb", baseline={"paths": [A, B], "share": 0.5})
    rescued = 0
    for number in range(80):
        first = api.recommend(job=str(number))
        api.report(outcome(first, first["mode"] == "learned", cost=1))
        if first["mode"] == "baseline":
            rescued += 1
            api.report(outcome(api.recommend(job=str(number), tried=[A]), True, cost=4))
    told = gain(api)
    assert told["jobs"] == {"baseline": rescued, "learned": 80 - rescued}
    assert (told["success"]["mean"], told["cost"]["mean"], told["latency_ms"]) == (0, -4, None)
    assert told["verdict"] == "undecided"
    api.put_task(cost_weight=0.2)
    assert gain(api)["verdict"] == "better"


def test_the_gain_follows_corrections_and_survives_restarts_and_exports(api, sqlite_url):
    api.put_task(paths=[A, B], baseline={"paths": [A], "share": 0.25})
    ids, held = play(api, 100, user="someone")
    before, learned = gain(api), held.count(False)
    assert (before["verdict"], before["total"]["success"]["mean"]) == ("better", learned)
    assert before["history"][-1]["cost"] == pytest.approx(-learned)
    for id, own in zip(ids, held, strict=True):
        ok(api.http.patch(f"/v1/tasks/t/outcomes/{id}", json={"success": own}))
    ok(api.http.delete(f"/v1/tasks/t/outcomes/{ids[held.index(False)]}"))
    after = gain(api)
    assert (after["verdict"], after["jobs"]["learned"]) == ("worse", learned - 1)
    assert after["history"][-1]["success"] == pytest.approx(1 - learned)
    assert all(point["success"] < 0 for point in after["history"])

    task = api.service.tasks.tasks["t"]
    assert "someone" not in repr(task.state.gain.dump())
    api.http.portal.call(task.save)
    with running(sqlite_url) as other:
        assert gain(other) == after
    *outcomes, settings = map(json.loads, api.http.get("/v1/export", params={"task": "t"}).text.splitlines())
    ok(api.http.post("/v1/import", json=[each | {"task": "copy"} for each in outcomes]))
    api.put_task("copy", **settings["settings"])
    for name in ("success", "cost"):
        assert gain(api, "copy")[name] == pytest.approx(after[name])

    api.put_task(baseline={"paths": [B]})
    assert gain(api)["jobs"] == {"baseline": 0, "learned": 0}


def test_a_shadow_tells_agreement_and_no_gain(api):
    api.put_task(paths=[A, B], baseline={"paths": [A], "share": 1})
    answers = ask(api, 30)
    api.report([outcome(answer, True) for answer in answers])
    assert {(tuple(a["path"]), a["mode"], a["probability"]) for a in answers} == {(tuple(A), "baseline", 1)}
    agreed = sum(answer["would_choose"] == A for answer in answers)
    told = gain(api)
    assert 0 < agreed < 30
    assert (told["verdict"], told["shadow"]) == ("shadow", {"jobs": 30, "agreed": agreed})
    assert told["success"] == {"mean": 0, "low": -1, "high": 1}
    page = words(visit(api, "/tasks/t"))
    assert f"in {agreed} of 30 jobs" in page
    assert "cannot know" in page


def test_reports_that_ignore_the_advice_raise_a_warning(api):
    api.put_task(paths=[A, B])
    ids = api.report([outcome(answer, True, path=C) for answer in ask(api, 20)])["ids"]
    warning = "20 of the latest 20 reports took another path"
    assert warning in api.recommend()["warnings"][0]
    assert warning in words(visit(api, "/tasks/t"))
    ok(api.http.delete(f"/v1/tasks/t/outcomes/{ids[0]}"))
    assert not api.recommend()["warnings"]
    api.put_task(baseline={"paths": [A]})
    api.report([outcome(answer, True, path=C) for answer in ask(api, 20)] + runs(A, 70))
    assert [each[:20] for each in gain(api)["warnings"]] == ["20 of 20 jobs took a", "70 of the latest 100"]


def test_max_loss_starts_from_the_baseline_and_leaves_it_as_evidence_allows(api):
    api.put_task(paths=[A, B], baseline={"paths": [A], "max_loss": 0.05})
    assert all(play(api, 20)[1])
    assert gain(api)["verdict"] == "undecided"
    for _ in range(8):
        play(api, 25)
    assert gain(api)["share"] == 0.1


def test_the_pages_lead_with_the_gain_and_set_the_baseline(api):
    api.put_task(paths=[A, B])
    submit(api, "/tasks/t/settings", **{"baseline.paths": json.dumps([A]), "baseline.share": "30%"})
    submit(api, "/tasks/t/settings", **{"baseline.by": "user", "max_new_share": "5%"})
    task = api.get("/v1/tasks/t")
    assert (task["baseline"], task["max_new_share"]) == ({"paths": [A], "share": 0.3, "by": "user"}, 0.05)
    learned = play(api, 100)[1].count(False)
    for url in ("/", "/tasks/t"):
        lead = words(visit(api, url)).partition("All tasks" if url == "/" else "Flow")[0]
        assert f"Successes gained {learned} " in lead
        assert f"Cost saved {learned} " in lead
    submit(api, "/tasks/t/settings", **{"baseline.paths": ""})
    assert api.get("/v1/tasks/t")["baseline"] is None


def test_an_unproven_path_waits_for_its_outcomes(api):
    api.put_task(paths=[A, B], learner="ucb")
    api.report(runs(A, 475, 25))
    answers = ask(api, 40)
    assert [answer["path"] for answer in answers[:3]] == [B] * 3
    assert {(tuple(a["path"]), round(a["probability"], 9)) for a in answers[3:]} == {
        (tuple(A), 0.8),
        (tuple(B), 0.2),
    }
    assert "best proven path" in next(answer["why"] for answer in answers if answer["path"] == A)
    api.report([outcome(answer, True) for answer in answers])
    for _ in range(5):
        answer = api.recommend()
        assert (answer["path"], answer["probability"]) == (B, 1)
        api.report(outcome(answer, True))


def test_max_new_share_holds_until_a_path_is_proven(api):
    api.put_task(paths=[A, B, C], learner="ucb", max_new_share=0.1)
    api.report(runs(A, 475, 25))
    chances = {tuple(answer["path"]): answer["probability"] for answer in ask(api, 60)}
    assert chances[tuple(A)] == pytest.approx(0.9)
    assert api.recommend(avoid=["fetch", "cache"])["probability"] == 1
    api.put_task(paths=[A, B])
    api.report(runs(B, 20))
    assert Counter(tuple(answer["path"]) for answer in ask(api, 5)) == {tuple(B): 5}


def test_successes_given_up_for_a_goal_are_no_loss(api):
    api.put_task(paths=[A, B], baseline={"paths": [A], "share": 0.5})
    trial = {"id": api.service.tasks.tasks["t"].state.gain.trial_id, "by": "job", "share": 0.5}
    rows = runs(A, 100, mode="baseline", cost=5) + runs(B, 70, 30, mode="learned", cost=1)
    random.shuffle(rows)
    ok(
        api.http.post(
            "/v1/import",
            json=[row | {"baseline_trial": trial | {"group": n // 2}} for n, row in enumerate(rows)],
        )
    )
    assert gain(api)["verdict"] == "worse"
    for goal, verdict in (
        ({"min_success": 0.7}, "better"),
        ({"max_cost": 4}, "undecided"),
        ({"min_success": 0.99}, "worse"),
    ):
        api.put_task(goal=goal)
        api.report(runs(B, 9, 1, cost=1))
        assert gain(api)["verdict"] == verdict, goal
