"""The arithmetic and the honesty of an evaluation, without a server."""

import csv
import gzip
import random
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.coverage.trials import WORLDS, covered, trial
from tests.support.api import A, B, C, runs
from trodden.domain.settings import Settings
from trodden.evaluation.jobs import uneven_reporting
from trodden.evaluation.report import evaluate
from trodden.evaluation.schemas import EvaluationRequest, Report
from trodden_learners.core.run import Run
from trodden_learners.core.space import listed
from trodden_learners.evaluation import replay
from trodden_learners.evaluation.logbook import Logbook, Logged
from trodden_learners.evaluation.replay import Replay, ReplayedLearner, Setup
from trodden_learners.features.text import features_of
from trodden_learners.registry import LEARNERS
from trodden_learners.simulation import Simulation


def report_of(outcomes, task=None, **wanted):
    timed = [{"at": "2020-01-01T00:00:00Z"} | outcome for outcome in outcomes]
    report = evaluate(timed, Settings(task or {}), EvaluationRequest(**wanted), lambda _: None)
    Report.model_validate(report | {"task": "t"})
    return report


def shuffled(outcomes):
    return random.Random(0).sample(outcomes, len(outcomes))


def test_the_three_estimators_on_numbers_small_enough_to_work_by_hand():
    log = runs(A, 1, probability=0.5) + runs(A, 0, 1, probability=0.25) + runs(B, 2, probability=0.5)
    (item,) = report_of(log, paths=[A])["items"]
    # The weights are 2, 4, 0 and 0.
    assert item["ips"]["mean"] == pytest.approx(2 / 4)
    assert item["snips"]["mean"] == pytest.approx(2 / 6)
    assert item["effective_runs"] == pytest.approx(36 / 20)
    assert (item["value"], item["gain"]) == (None, None)
    assert item["verdict"].startswith("Not enough evidence")


def test_doubly_robust_is_right_where_wrong_probabilities_mislead_ips():
    log = shuffled(runs(A, 400, 100, probability=0.25) + runs(B, 100, 400, probability=0.75))
    (item,) = report_of(log, paths=[A])["items"]
    assert item["ips"]["mean"] == pytest.approx(1.6)
    assert item["dr"]["mean"] == pytest.approx(0.8, abs=0.01)


def test_weights_undo_a_bias_whose_cause_was_not_logged():
    # Easy jobs went to A nine times in ten, and hard ones once in ten. A's plain mean is 0.82.
    easy = runs(A, 810, 90, probability=0.9) + runs(B, 90, 10, probability=0.1)
    hard = runs(A, 10, 90, probability=0.1) + runs(B, 90, 810, probability=0.9)
    (item,) = report_of(shuffled(easy + hard), paths=[A])["items"]
    assert (item["method"], item["value"]["mean"]) == ("doubly_robust", pytest.approx(0.5, abs=0.02))


@pytest.mark.parametrize(
    ("name", "ips", "snips", "effective_runs"),
    [
        ("obd_men", 0.003009, 0.003189, pytest.approx(656, abs=0.5)),
        ("obd_women", 0.007438, 0.002373, pytest.approx(2.1, abs=0.05)),
    ],
)
def test_the_open_bandit_values(shared_data, name, ips, snips, effective_runs):
    with gzip.open(shared_data / "runs" / f"{name}.csv.gz", "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["policy"] == "bts"]
    log = [
        {
            "path": [row["item_id"]],
            "success": row["click"] == "1",
            "probability": float(row["propensity_score"]),
        }
        for row in rows
    ]
    (item,) = report_of(log, learners=["uniform"])["items"]
    assert (item["ips"]["mean"], item["snips"]["mean"]) == pytest.approx((ips, snips), abs=5e-7)
    assert item["effective_runs"] == effective_runs
    assert (item["value"] is None) == (name == "obd_women")


def test_the_gain_over_a_baseline_is_in_successes_and_cost():
    log = runs(A, 720, 80, probability=0.8, cost=1.0) + runs(B, 100, 100, probability=0.2, cost=3.0)
    report = report_of(shuffled(log), {"cost_weight": 0.1}, paths=[B])
    (item,) = report["items"]
    assert report["logged"] == pytest.approx({"value": 0.68, "success": 0.82, "cost": 1.4})
    assert item["value"]["mean"] == pytest.approx(0.2, abs=0.02)
    for total, truth in (("successes", 320), ("cost_saved", 1600)):
        assert 0 < item["gain"][total]["low"] < truth < item["gain"][total]["high"] + 1e-6
        assert item["gain"][total]["mean"] == pytest.approx(truth, rel=0.05)
    assert "worse" in item["verdict"]


@pytest.mark.parametrize("seed", range(3))
def test_learning_among_three_paths_shows_its_gain_over_random_choice(seed):
    rates = {("poor",): 0.5, ("fair",): 0.7, ("good",): 0.9}
    simulation, log = Simulation("auto", listed(rates), seed=seed), []
    for _ in range(1000):
        path, probability = simulation.decide().draw(simulation.rng.random)
        success = bool(simulation.rng.random() < rates[path])
        simulation.report(Run.of(path, success))
        log.append({"path": list(path), "success": success, "probability": probability, "mode": "learned"})
    paths = list(map(list, rates))
    chance, *worse, best = report_of(log, {"paths": paths}, learners=["uniform"], paths=paths)["items"]
    gain = chance["gain"]["successes"]
    assert 0 < gain["low"] < sum(outcome["success"] for outcome in log) - 700 < gain["high"]
    assert [item["hindsight"] for item in (*worse, best)] == [False, False, True]
    assert (best["times_run"] > 900, best["remedy"]) == (True, None)
    assert all("baseline" in item["remedy"] and "better" not in item["verdict"] for item in worse)


def test_a_path_may_be_typed_and_an_unknown_step_is_questioned():
    log = shuffled(runs(A, 40, probability=0.5) + runs(B, 10, 30, probability=0.5))
    typed = ["browser › parse", "fetch > pasre", "fetch->ocr"]
    known, misspelt, unrun = report_of(log, {"stages": [A[:1], ["ocr"]]}, paths=typed)["items"]
    assert (known["path"], known["hindsight"], known["times_run"]) == (B, False, 40)
    assert misspelt["verdict"].endswith("step 'pasre'. Did you mean 'parse'?")
    assert "no run with a probability" in unrun["verdict"]


def test_later_attempts_are_told_of_and_do_not_count_against_their_path():
    first = shuffled(runs(A, 50, 50, probability=0.5) + runs(B, 90, 10, probability=0.5))
    later = runs(B, 10, 40, probability=1.0, tried=[{"path": A}])
    report = report_of(first + later, {"attempts": 2}, learners=["auto"], paths=[B])
    item = report["items"][1]
    assert (report["later_attempts"], item["snips"]["mean"]) == (50, pytest.approx(0.9))
    assert item["verdict"].startswith("As a first attempt")
    assert "rescued 10 jobs" in report["warnings"][0]


def test_under_a_goal_the_best_is_the_cheapest_that_meets_it():
    log = runs(A, 270, 30, cost=1.0) + runs(B, 297, 3, cost=9.0) + runs(C, 150, 150, cost=0.5)
    log = shuffled([outcome | {"probability": 1 / 3} for outcome in log])
    report = report_of(log, {"goal": {"min_success": 0.8}}, learners=["auto"], paths=[A, B, C])
    learner, enough, dear, weak = report["items"]
    assert [item["hindsight"] for item in (enough, dear, weak)] == [True, False, False]
    assert "cost more" in dear["verdict"]
    assert "missed the goal's `min_success`" in weak["verdict"]
    (aimless,) = report_of(log, learners=["auto"])["items"]
    assert learner["cost"]["mean"] < 5 < aimless["cost"]["mean"]


def test_a_shadow_does_not_dilute_the_runs_that_had_a_choice():
    free = shuffled(runs(A, 45, 5, probability=0.5) + runs(B, 25, 25, probability=0.5))
    shadow = runs(A, 180, 20, probability=1.0, mode="baseline", baseline_trial={"share": 1.0})
    report = report_of(shadow + free, paths=[A, B])
    assert [item["runs"] for item in report["items"]] == [300, 100]
    assert (report["items"][1]["ips"]["mean"], report["locked"]) == (pytest.approx(0.5), 0)
    assert "shadow" in report["warnings"][0]


def test_on_a_long_log_learners_start_from_counts_and_paths_use_it_all(monkeypatch):
    monkeypatch.setattr(replay, "MAX_REPLAYED", 600)
    log = shuffled(runs(A, 450, 50, probability=0.5) + runs(B, 200, 300, probability=0.5))
    report = report_of(log, learners=["auto", "recency"], paths=[A])
    assert [item["runs"] for item in report["items"]] == [200, 200, 1000]
    assert all(item["value"]["low"] < 0.9 < item["value"]["high"] for item in report["items"])
    assert "latest 300 outcomes" in report["warnings"][0]


def test_outcomes_that_cannot_be_scored_are_counted_and_left_out():
    scored = shuffled(runs(A, 50, 50, probability=0.5) + runs(B, 50, 50, probability=0.5))
    others = (
        runs(A, 500) + runs(A, 3, probability=0.5, cancelled=True) + runs(A, 4, probability=1, done=A[:1])
    )
    report = report_of(others + scored, paths=[A])
    assert (report["runs"], report["skipped"], report["unscored"]) == (200, 500, 7)
    assert report["items"] == [report_of(scored, paths=[A])["items"][0] | {"times_run": 600}]
    assert "500" in report["warnings"][0]


def test_a_locked_period_tells_only_of_the_locked_path():
    locked = runs(A, 180, 20, probability=1.0, mode="locked")
    report = report_of(locked, {"paths": [A, B]}, learners=["ucb"], paths=[A, B])
    learner, own, other = report["items"]
    assert own["value"]["low"] < 0.9 < own["value"]["high"]
    assert (learner["value"], other["value"], report["locked"]) == (None, None, 200)
    assert "lock" in other["verdict"]
    assert "nothing about other paths" in report["warnings"][0]
    free = shuffled(
        runs(A, 45, 5, probability=0.5, mode="learned") + runs(B, 25, 25, probability=0.5, mode="learned")
    )
    (other,) = report_of(free + locked, paths=[B])["items"]
    assert (other["runs"], other["ips"]["mean"]) == (100, pytest.approx(0.5))


def test_a_path_that_another_system_gave_no_chance_for_most_of_its_log_gets_no_verdict():
    log = shuffled(runs(A, 50, probability=0.5) + runs(B, 50, probability=0.5)) + runs(
        A, 2000, probability=1.0
    )
    other, never = report_of(log, paths=[B, C])["items"]
    assert (other["value"], never["value"], never["effective_runs"]) == (None, None, 0)
    assert "no chance" in other["verdict"]


@pytest.mark.parametrize("learner", ["auto", "thompson", "clustering"])
def test_a_replayed_learner_cannot_see_the_future(learner):
    def chances(log):
        book = Logbook([Logged(Run.of(tuple(path), success), 0.5) for path, success in log])
        once = Replay(book, len(book.numbers), Setup())
        return once.play([ReplayedLearner(once, learner, {})], lambda _: None)[0].chances.tolist()

    past = shuffled([(A, True), (A, False), (B, True), (B, False)] * 10)
    one = chances([*past, (A, True), *[(A, True)] * 40])
    other = chances([*past, (A, False), *[(A, False), (C, True)] * 20])
    # The first run is not scored, since no path is known by then.
    assert one[:40] == other[:40]
    assert one[40] > other[40]


def test_a_learner_that_forgets_is_found_to_do_better_after_a_change():
    first = shuffled(runs(A, 200, probability=0.5) + runs(B, 0, 200, probability=0.5))
    second = shuffled(runs(A, 0, 200, probability=0.5) + runs(B, 200, probability=0.5))
    unforgetting, forgetting = report_of(first + second, learners=["thompson", "recency"])["items"]
    assert unforgetting["snips"]["mean"] == pytest.approx(0.5, abs=0.07)
    assert 0.85 < forgetting["snips"]["mean"] < 1


@pytest.mark.parametrize(
    "about", [lambda kind: {"context": {"kind": kind}}, lambda kind: {"text_features": features_of(kind)}]
)
def test_a_learner_is_replayed_with_each_runs_context_or_text(about):
    log = []
    for kind, good, bad in (("add up this table", A, B), ("write a short poem", B, A)):
        log += runs(good, 140, 10, probability=0.5, **about(kind))
        log += runs(bad, 10, 140, probability=0.5, **about(kind))
    aware, blind = report_of(shuffled(log), learners=["auto", "thompson"])["items"]
    assert aware["value"]["low"] > 0.75 > 0.65 > blind["value"]["high"]


def test_by_default_every_learner_and_the_most_run_paths_are_evaluated():
    log = shuffled(runs(A, 30, 3, probability=0.5, user="ann") + runs(B, 3, 27, probability=0.5, user="bob"))
    told = []
    timed = [{"at": "2020-01-01T00:00:00Z"} | outcome for outcome in log]
    report = evaluate(timed, Settings({}), EvaluationRequest(), told.append)
    assert [item.get("learner") or item["path"] for item in report["items"]] == [*LEARNERS, "uniform", A, B]
    assert told == sorted(told)
    assert told[-1] == 1


@pytest.mark.parametrize("logger", ["random", "auto"])
def test_intervals_cover_the_truth(logger):
    cases = [
        case for world in WORLDS for seed in range(5) for case in trial(world, logger, 400, seed, ("ucb",))
    ]
    held = covered(cases)
    assert len(held) > 0.5 * len(cases)
    assert mean(held) >= 0.9


def test_uneven_reporting_is_warned_of_but_even_loss_is_not():
    suggested = {("a",): 500, ("b",): 500, ("rare",): 5}
    assert uneven_reporting(suggested, {("a",): 250, ("b",): 240}) == []
    (warning,) = uneven_reporting(suggested, {("a",): 500, ("b",): 350})
    assert "70% of the decisions for ['b']" in warning


_outcomes = st.fixed_dictionaries(
    {"path": st.sampled_from([A, B, []]), "success": st.booleans()},
    optional={
        "probability": st.floats(0, 1, exclude_min=True),
        "mode": st.sampled_from(["learned", "locked"]),
        "cost": st.floats(0, 1e12),
        "context": st.dictionaries(
            st.sampled_from("ab"), st.floats(-1e308, 1e308) | st.booleans() | st.just("x")
        ),
    },
)


@settings(max_examples=60)
@given(st.lists(_outcomes, max_size=8), st.sampled_from([1, 20]))
def test_any_log_gives_finite_ordered_intervals(outcomes, repeats):
    report = report_of(outcomes * repeats, {"cost_weight": 1.0}, learners=["uniform", "ucb"], paths=[A, C])
    for item in report["items"]:
        for estimate in filter(
            None, (item[name] for name in ("value", "success", "cost", "ips", "snips", "dr"))
        ):
            assert -1e200 < estimate["low"] <= estimate["mean"] <= estimate["high"] < 1e200


def test_one_costly_run_of_another_path_does_not_cloud_the_verdict():
    log = runs(A, 160, 40, probability=0.5, cost=1.0) + runs(B, 80, 120, probability=0.5, cost=1.0)
    log = shuffled(log + runs(B, 1, probability=0.5, cost=5000.0))
    (item,) = report_of(log, {"cost_weight": 0.01}, paths=[A])["items"]
    assert 0.65 < item["value"]["low"] < 0.79 < item["value"]["high"] < 0.95
