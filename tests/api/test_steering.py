"""K, locks, pins, blocks and the audit list."""

import random
import time

import pytest

from tests.support.api import A, B, C, iso, ok, problem, running, runs
from tests.support.servers import wait_for


def lock_of(api):
    response = api.http.get("/v1/tasks/t/lock")
    return None if response.status_code == 404 else ok(response)


def test_k_is_the_share_of_the_window(api):
    api.report(runs(["old"], 500) + runs(A, 847) + runs(B, 102) + runs(C, 38) + runs(["d"], 13))
    assert [item["k"] for item in api.paths().values()] == [0.847, 0.102, 0.038, 0.013, 0]
    api.put_task(k_window=1500)
    assert api.path(["old"])["k"] == pytest.approx(1 / 3)


def test_k_goes_by_when_a_run_happened_not_when_it_came(api):
    api.put_task(k_window=10)
    api.report(runs(A, 10) + runs(B, 10, at="2020-01-01T00:00:00Z"))
    assert api.path(A)["k"] == 1


@pytest.mark.parametrize(
    ("own", "others", "band"),
    [
        (29, 0, "exploring"),
        (49, 51, "exploring"),
        (50, 50, "leaning"),
        (85, 15, "preferred"),
        (99, 1, "settled"),
    ],
)
def test_bands(api, own, others, band):
    api.report(runs(B, others) + runs(A, own))
    assert api.path(A)["band"] == band


@pytest.mark.parametrize(("weight", "chances"), [(1, (0.6, 0.4)), (0, (0.5, 0.5))])
def test_k_boosts_one_of_two_equal_paths(api, weight, chances):
    api.put_task(k_window=100, learning_weight=weight, learner="thompson")
    api.report(runs(B, 60) + runs(B, 20) + runs(A, 80))
    stated = {tuple(answer["path"]): answer["probability"] for answer in (api.recommend() for _ in range(40))}
    assert (stated[tuple(A)], stated[tuple(B)]) == pytest.approx(chances)


def test_a_lock_holds_for_every_learner_until_released(stored):
    stored.report(runs(A, 100) + runs(B, 0, 100))
    stored.lock(B, reason="audit week")
    for learner in ("auto", "ucb"):
        answer = stored.recommend(learner=learner)
        assert (answer["path"], answer["mode"], answer["probability"], answer["fallbacks"]) == (
            B,
            "locked",
            1,
            [],
        )
    assert stored.path(B)["band"] == "locked"
    assert [(lock["task"], lock["path"]) for lock in stored.items("/v1/locks")] == [("t", B)]
    ok(stored.http.delete("/v1/tasks/t/lock?reason=over"))
    assert (stored.recommend(learner="ucb")["path"], lock_of(stored)) == (A, None)
    trail = [(e["action"], e["actor"], e["reason"]) for e in stored.items("/v1/tasks/t/audit")]
    assert trail == [("lock.released", "local", "over"), ("lock.set", "local", "audit week")]


def test_a_pin_gets_exactly_its_share_even_if_it_is_the_learners_favourite(api):
    api.report(runs(A, 100) + runs(B, 10, 90))
    api.lock(A, k=0.7)
    stated = {
        (tuple(a["path"]), round(a["probability"], 9), a["mode"])
        for a in (api.recommend() for _ in range(40))
    }
    assert stated == {(tuple(A), 0.7, "pinned"), (tuple(B), 0.3, "pinned")}
    assert api.recommend(candidates=[A])["probability"] == 1


def test_a_pin_gives_way(api):
    api.put_task(paths=[A, B])
    api.lock(A, k=0.99)
    answer = api.recommend(avoid=["fetch"])
    assert (answer["path"], answer["mode"], answer["probability"]) == (B, "learned", 1)
    assert "gave way" in answer["warnings"][0]


def test_a_lock_and_a_declaration_cannot_disagree(stored):
    stored.put_task(paths=[A, B])
    problem(stored.http.put("/v1/tasks/t/lock", json={"path": C}), 409, "declare")
    stored.lock(A)
    problem(stored.http.put("/v1/tasks/t", json={"paths": [B], "k_window": 5}), 409, "locked path")
    assert stored.get("/v1/tasks/t")["k_window"] == 1000
    problem(stored.http.put("/v1/tasks/none/lock", json={"path": A}), 404)


def test_only_real_changes_are_audited(stored):
    for _ in range(2):
        stored.put_task(paths=[A])
        stored.put_task(k_window=50, reason="shorter memory")
        stored.lock(A, k=0.5)
    assert stored.actions() == ["task.created", "settings.changed", "pin.set"]
    changed = stored.items("/v1/tasks/t/audit")[1]
    assert (changed["reason"], changed["detail"]) == (
        "shorter memory",
        {"k_window": {"from": 1000, "to": 50}},
    )


def test_a_lock_and_a_block_expire(stored):
    stored.put_task(paths=[A, B])
    problem(stored.http.put("/v1/tasks/t/lock", json={"path": A, "expires_at": iso(1)}), 422, "expires_at")
    stored.lock(A, expires_at=iso(time.time() + 1))
    ok(stored.http.put("/v1/blocks/parse", json={"expires_at": iso(time.time() + 1)}))
    wait_for(lambda: {"lock.expired", "block.expired"} <= set(stored.actions()))
    assert (stored.recommend()["mode"], stored.items("/v1/locks"), stored.items("/v1/blocks")) == (
        "learned",
        [],
        [],
    )


def test_a_lock_and_a_block_outlive_a_restart(database_url):
    with running(database_url) as api:
        api.put_task(paths=[A, C])
        api.lock(A, k=0.9)
        ok(api.http.put("/v1/blocks/llm"))
    with running(database_url) as api:
        answer = api.recommend()
        assert (answer["path"], answer["mode"], answer["probability"]) == (A, "pinned", 1)


def test_a_failing_lock_is_degraded_but_holds(api):
    api.report(runs(A, 190, 10) + runs(B, 50, 50))
    api.lock(A)
    api.report(runs(A, 93, 7))
    assert lock_of(api)["degraded"] is False
    for failures in (15, 3000):
        api.report(runs(A, 0, failures))
        answer = api.recommend()
        assert (answer["path"], answer["degraded"], lock_of(api)["degraded"]) == (A, True, True)
    assert api.items("/v1/locks")[0]["degraded"] is True
    api.report(runs(A, 30))
    assert lock_of(api)["degraded"] is False


def test_one_failure_does_not_degrade_a_perfect_path(api):
    api.report(runs(A, 3000))
    api.lock(A)
    api.report(runs(A, 0, 1))
    assert lock_of(api)["degraded"] is False


def settle_on_a(api, **settings):
    api.put_task(paths=[A, B], k_window=100, auto_lock_at=0.9, **settings)
    api.report(runs(B, 2, 8) + runs(A, 89))


def test_a_path_locks_itself_only_over_a_full_fresh_window(stored):
    settle_on_a(stored)
    assert lock_of(stored) is None
    stored.report(runs(A, 1))
    assert (lock_of(stored)["path"], stored.actions()[-1]) == (A, "lock.auto")
    stored.report(runs(A, 200))
    ok(stored.http.delete("/v1/tasks/t/lock"))
    stored.report(runs(A, 99))
    assert lock_of(stored) is None
    stored.report(runs(A, 1))
    assert lock_of(stored)["actor"] == "trodden"


@pytest.mark.parametrize(
    "rival", [runs(B, 0), runs(B, 9, 1), runs(B, 10)], ids=["untried", "as good", "better"]
)
def test_habit_alone_locks_nothing(api, rival):
    api.put_task(paths=[A, B], k_window=100, auto_lock_at=0.9)
    api.report(rival + runs(A, 180, 20))
    assert lock_of(api) is None


def test_runs_under_a_pin_and_imported_history_lock_nothing(api):
    settle_on_a(api)
    api.lock(A, k=0.95)
    api.report(runs(A, 200))
    assert lock_of(api)["k"] == 0.95
    ok(api.http.delete("/v1/tasks/t/lock"))
    ok(api.http.post("/v1/import", json=runs(A, 200)))
    api.report(runs(A, 1))
    assert lock_of(api) is None


def test_a_path_whose_outcomes_never_come_is_flagged_and_its_rival_is_not_locked(api):
    settle_on_a(api)
    for _ in range(100):
        api.recommend(candidates=[B])
    api.report(runs(A, 100))
    assert [item["missing_outcomes"] for item in api.paths().values()] == [False, True]
    assert lock_of(api) is None


def test_a_block_takes_a_tool_out_of_every_task(stored):
    for task in ("t", "u"):
        stored.put_task(task, paths=[["web/fetch", "parse"], B])
    ok(stored.http.put("/v1/blocks/web%2Ffetch", json={"reason": "outage"}))
    assert {tuple(stored.recommend(task)["path"]) for task in "tu" * 10} == {tuple(B)}
    assert stored.recommend(done=["web/fetch"])["path"] == ["web/fetch", "parse"]
    problem(stored.http.get("/v1/recommend?task=t&avoid=browser"), 409, "(blocked)")
    assert [(block["step"], block["reason"]) for block in stored.items("/v1/blocks")] == [
        ("web/fetch", "outage")
    ]
    ok(stored.http.delete("/v1/blocks/web/fetch"))
    assert stored.recommend(avoid=["browser"])["path"] == ["web/fetch", "parse"]
    assert stored.actions("u") == ["task.created", "block.set", "block.lifted"]


def test_a_block_beats_a_lock_with_a_refusal(api):
    api.put_task(paths=[A, B])
    api.lock(A)
    ok(api.http.put("/v1/blocks/fetch"))
    assert problem(api.http.get("/v1/recommend?task=t"), 409, "blocked")["type"] == "locked"


def test_a_blocked_tools_failures_teach_nothing_even_when_reported_late(database_url):
    with running(database_url) as api:
        api.report(runs(A, 10))
        before = api.paths(), api.steps()
        ok(api.http.put("/v1/blocks/fetch"))
        during = iso(time.time())
        api.report(runs(A, 0, 5, failed_step="fetch") + runs(A, 0, 5))
        ok(api.http.delete("/v1/blocks/fetch"))
        api.report(runs(A, 0, 5, failed_step="fetch", at=during))
    with running(database_url) as api:
        assert (api.paths(), api.steps()) == before
        assert api.get("/v1/tasks/t")["outcomes"] == 25
        api.report(runs(A, 0, 1, failed_step="fetch"))
        assert api.steps()["fetch"]["failures"] == 1


def test_other_steps_still_fail_during_a_block(api):
    ok(api.http.put("/v1/blocks/fetch"))
    api.report(runs(A, 0, 1, failed_step="parse"))
    assert api.steps()["parse"]["failures"] == 1


def play(api, chances, times, rng):
    """The paths that were recommended, each run and reported."""
    taken = []
    for _ in range(times):
        decision = api.recommend()
        taken.append(decision["path"])
        success = rng.random() < chances[tuple(decision["path"])]
        api.report({"decision_id": decision["decision_id"], "success": success})
    return taken


def test_a_settled_path_that_starts_failing_loses_its_traffic_within_100_runs(api):
    api.put_task(paths=[A, B])
    api.report(runs(B, 8, 2) + runs(A, 940, 50))
    assert api.path(A)["band"] == "settled"
    taken = play(api, {tuple(A): 0.05, tuple(B): 0.8}, 100, random.Random(1))
    assert taken.count(A) < 40
    assert taken[-30:].count(A) < 6


def test_a_lucky_early_path_does_not_win_for_good(api):
    api.put_task(paths=[A, C], learning_weight=5)
    api.report(runs(A, 12) + runs(C, 0, 2))
    taken = play(api, {tuple(A): 0.55, tuple(C): 0.9}, 400, random.Random(1))
    assert taken[-100:].count(C) > 80


def test_the_pins_other_share_is_explained_and_falls_back_on_the_pinned_path(api):
    api.put_task(paths=[A, B])
    api.lock(A, k=0.004)
    answer = api.recommend()
    assert (answer["path"], [other["path"] for other in answer["fallbacks"]]) == (B, [A])
    assert "the pin leaves 99.6% of runs" in answer["why"]


def test_a_lock_on_a_path_that_always_failed_is_warned_of(api):
    api.report(runs(A, 0, 50))
    api.lock(A)
    assert "fails more often" in api.recommend()["warnings"][0]


@pytest.mark.parametrize(
    ("settings", "history"),
    [
        ({"k_window": 50}, runs(B, 0, 30) + runs(A, 15, 45)),
        ({"k_window": 50, "fragility_budget": 0.05}, runs(B, 0, 30) + runs(A, 45, 15)),
        ({"k_window": 1}, runs(B, 0, 5) + runs(A, 10)),
    ],
    ids=["mostly fails", "over budget", "too few runs"],
)
def test_being_ahead_is_not_enough_to_lock(api, settings, history):
    api.put_task(auto_lock_at=0.9, **settings)
    api.report(history)
    assert lock_of(api) is None


@pytest.mark.parametrize("fate", ["cancelled", "lost"])
def test_a_path_that_never_teaches_does_not_take_the_traffic(api, fate):
    api.put_task(paths=[A, C], learner="thompson")
    api.report(runs(A, 6, 4))
    taken = []
    for number in range(300):
        decision = api.recommend()
        taken.append(decision["path"])
        if decision["path"] == A:
            api.report({"decision_id": decision["decision_id"], "success": number % 2 == 0})
        elif fate == "cancelled":
            api.report({"decision_id": decision["decision_id"], "cancelled": True})
    assert 0 < taken[100:].count(C) <= 8
    assert "seldom offered" in decision["warnings"][0]
    assert api.recommend(candidates=[C])["path"] == C
    api.report(runs(C, 20))
    assert api.recommend()["warnings"] == []


def test_retracted_successes_do_not_leave_a_lock_degraded(api):
    api.report(runs(A, 50, 50))
    api.lock(A)
    wrong = api.report(runs(A, 250))["ids"]
    api.report(runs(A, 150, 150))
    assert lock_of(api)["degraded"] is True
    for outcome_id in wrong:
        ok(api.http.delete(f"/v1/tasks/t/outcomes/{outcome_id}"))
    assert lock_of(api)["degraded"] is False
    api.report(runs(A, 0, 30))
    assert lock_of(api)["degraded"] is True
