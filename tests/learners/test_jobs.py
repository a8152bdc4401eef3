"""Whole jobs: what to try first, what to try next, and when to stop."""

from collections import Counter

import numpy as np
import pytest

from trodden_learners.core.run import Attempt, Run
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.registry import LEARNERS
from trodden_learners.simulation import Simulation


def tools(*names, cost_weight=0.0, learner="auto"):
    simulation = Simulation(learner, listed((name,) for name in names))
    simulation.evidence.set_weights(cost_weight, 0)
    return simulation


def play(simulation, new_job, jobs, attempts=3, costs=None, named=False):
    """`new_job(rng)` gives a context, and a function from a step to None or its error.
    Gives, for each job, whether it worked and the paths that it tried."""
    rng, played = np.random.default_rng(1), []
    for _ in range(jobs):
        context, error_of = new_job(rng)
        tried, paths, worked = (), [], False
        while not worked:
            decision = simulation.decide(context, tried=tried, attempts=attempts)
            path = decision.draw(simulation.rng.random)[0]
            if simulation.rng.random() < decision.give_up(path):
                break
            at, error = next(((at, e) for at, step in enumerate(path) if (e := error_of(step))), (None, None))
            worked, at = error is None, at if named else None
            run = Run.of(path, worked, at)
            run.tried, run.context, run.cost = tried, context, costs and costs[path[0]]
            simulation.report(run)
            tried, paths = (*tried, Attempt(path, at, error)), [*paths, " ".join(path)]
        played.append((worked, paths))
    return played


def share(played, position, path):
    chosen = [paths[position] for _, paths in played if len(paths) > position]
    return chosen.count(path) / len(chosen)


def success(played):
    return np.mean([worked for worked, _ in played])


def within(ranges):
    """A job is a point in [0, 1), and each tool copes with a range of them."""

    def new_job(rng):
        point = rng.random()
        return {}, lambda step: None if ranges[step][0] <= point < ranges[step][1] else "failed"

    return new_job


@pytest.mark.parametrize("named", [False, True])
def test_a_cheap_path_goes_first_when_a_dear_one_stands_behind_it(named):
    world, costs = within({"small": (0, 0.6), "large": (0, 0.95)}), {"small": 1, "large": 20}
    alone = play(tools(*costs, cost_weight=0.01), world, 300, 1, costs, named)
    backed = play(tools(*costs, cost_weight=0.01), world, 400, 2, costs, named)
    assert share(alone[-100:], 0, "large") > 0.8
    assert share(backed[-150:], 0, "small") > 0.9
    assert share(backed[-150:], 1, "large") > 0.9


@pytest.mark.parametrize("named", [False, True])
def test_the_second_try_is_what_works_where_the_first_failed(named):
    ranges = {"best": (0, 0.7), "twin": (0, 0.66), "lesser": (0, 0.6), "odd": (0.65, 0.95)}
    simulation = tools(*ranges)
    played = play(simulation, within(ranges), 500, 2, named=named)
    assert success(played[-200:]) > 0.88
    answer = simulation.decide().answer
    best, *others = answer.sequel(answer.menu.index[simulation.record.traffic.leader]).fallbacks
    assert best.path == ("odd",)
    assert best.success.mean > 0.5
    assert all(other.success.mean < 0.3 for other in others)


def test_two_specialists_beat_the_best_single_path():
    ranges = {"general": (0.15, 0.85), "left": (0, 0.5), "right": (0.5, 1)}
    simulation, rng = tools(*ranges), np.random.default_rng(1)
    for _ in range(200):
        error_of, tried = within(ranges)(rng)[1], ()
        for step in rng.permutation(list(ranges))[:2].tolist():
            run = Run.of((step,), error_of(step) is None)
            run.tried, tried = tried, (Attempt(run.path),)
            simulation.report(run)
            if run.success:
                break
    answer = simulation.answer()
    assert answer.menu.paths[answer.values.argmax()] == ("general",)
    assert success(play(simulation, within(ranges), 100, 2)) > 0.95


@pytest.mark.parametrize("named", [False, True])
def test_a_timeout_is_retried_and_a_parse_error_is_not(named):
    def new_job(rng):
        malformed = rng.random() < 0.2

        def error_of(step):
            if step == "dear":
                return None if rng.random() < 0.9 else "failed"
            unique = f"ParseError: unexpected {rng.integers(10**6):x}"
            return unique if malformed else "TimeoutError: no answer" if rng.random() < 0.25 else None

        return {}, error_of

    simulation = tools("cheap", "dear", cost_weight=0.01)
    play(simulation, new_job, 500, 3, {"cheap": 1, "dear": 20}, named)

    def after(error):
        tried = (Attempt(("cheap",), 0 if named else None, error),)
        return simulation.decide(tried=tried, attempts=3).table()[0][0]

    assert after("TimeoutError: no answer") == ("cheap",)
    assert after("ParseError: never seen before") == ("dear",)


def test_it_gives_up_on_hopeless_jobs_and_notices_when_they_are_so_no_more():
    costs = {"first": 1, "second": 10}
    simulation = tools(*costs, cost_weight=0.01)
    played = play(simulation, within({"first": (0, 0.6), "second": (0, 0.5)}), 600, 3, costs)
    failed = Counter(len(paths) for worked, paths in played[-300:] if not worked)
    assert 0.8 < failed[1] / failed.total() < 1
    played = play(simulation, within({"first": (0, 0.6), "second": (0, 1)}), 1500, 3, costs)
    assert success(played[-200:]) > 0.95


def test_the_fallback_follows_the_context():
    def new_job(rng):
        kind, hard = str(rng.choice(["pdf", "html"])), rng.random() < 0.4
        return {"kind": kind}, lambda step: None if step == (kind if hard else "plain") else "failed"

    played = play(tools("plain", "pdf", "html"), new_job, 500, 2, named=True)
    assert success(played[-200:]) > 0.93


@pytest.mark.parametrize("width", [3, 12])
def test_stages_go_round_the_step_that_failed_whether_listed_or_searched(width):
    stages = [[f"{name}{n}" for n in range(width)] for name in ("fetch", "parse", "write")]

    def new_job(rng):
        odd = rng.random(3) < 0.25
        copes = {f"{name}{int(flag)}" for name, flag in zip(("fetch", "parse"), odd, strict=False)}
        return {}, lambda step: None if step in copes or step.startswith("write") else "failed"

    played = play(Simulation("auto", PathSpace.of_stages(stages)), new_job, 350, 3, named=True)
    assert success(played[-100:]) > 0.9


def test_later_attempts_do_not_bias_the_chance_of_a_first_one():
    ranges, costs = {"small": (0, 0.6), "large": (0, 0.8)}, {"small": 1, "large": 10}
    simulation = tools(*ranges, cost_weight=0.01)
    play(simulation, within(ranges), 600, 2, costs)
    answer = simulation.decide(attempts=2).answer
    assert answer.estimate(answer.menu.index["large",]).high > 0.75
    then = answer.sequel(answer.menu.index["small",]).plan[0]
    assert then.path == ("large",)
    assert then.success.low < 0.5 < then.success.high


@pytest.mark.parametrize("learner", sorted(LEARNERS.keys() - {"auto"}))
def test_other_learners_leave_out_what_failed(learner):
    simulation = Simulation(learner, PathSpace.of_stages([["a", "b"], ["x", "y"]]))
    tried = (Attempt(("a", "x"), 0), Attempt(("b", "x")))
    decision = simulation.decide(tried=tried, attempts=4)
    assert decision.table() == [(("b", "y"), 1.0)]
    assert not decision.give_up(("b", "y"))
    spent = simulation.decide(tried=(*tried, Attempt(("a", "y")), Attempt(("b", "y"))), attempts=10)
    assert all(spent.give_up(path) == 1 for path, _ in spent.table())


def test_what_was_learned_of_jobs_is_saved():
    ranges = {"best": (0, 0.7), "twin": (0, 0.66), "odd": (0.65, 0.95)}
    original, copy = tools(*ranges), tools(*ranges)
    play(original, within(ranges), 100, named=True)
    copy.learner.load(original.learner.dump())
    tried = (Attempt(("best",), 0, "failed"),)
    assert copy.decide(tried=tried, attempts=3).table() == original.decide(tried=tried, attempts=3).table()


def test_a_job_whose_only_path_is_all_done_is_still_planned():
    simulation, path = Simulation("auto", listed([("fetch", "parse")])), ("fetch", "parse")
    run = Run.of(path, False, 1)
    run.tried = (Attempt(path, 1),)
    for _ in range(5):
        simulation.report(Run.of(path, False, 1)), simulation.report(run)
    assert simulation.decide(done=path, tried=run.tried, attempts=3).table() == [(path, 1.0)]
