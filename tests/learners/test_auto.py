"""How `auto` behaves in small worlds where the truth is known."""

import itertools
import math
import random
import statistics

import pytest

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.run import Run
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.simulation import Simulation

A, B, C = ("fetch", "parse"), ("browser", "ocr"), ("cache", "llm")
GRID = [[f"{stage}{tool}" for tool in range(3)] for stage in ("fetch", "parse", "write")]


class World:
    """`truth(path, **asked)` is the chance that a path works, or a list of one chance for each step."""

    def __init__(self, space, seed=0, names_steps=True):
        self.simulation = Simulation(
            "auto", space if isinstance(space, PathSpace) else listed(space), seed=seed
        )
        self.rng, self.names_steps = random.Random(seed), names_steps

    def run(self, path, truth, context=None, user=None, **fields):
        stepwise = isinstance(truth, list)
        failed = [at for at, p in enumerate(truth if stepwise else [truth]) if self.rng.random() >= p]
        run = Run.of(path, not failed, failed[0] if failed and stepwise and self.names_steps else None)
        run.context, run.user = context or {}, user
        for name, value in fields.items():
            setattr(run, name, value)
        self.simulation.report(run)

    def play(self, rounds, truth, ask=dict):
        chosen = []
        for _ in range(rounds):
            asked = ask()
            chosen.append(self.simulation.choose(**asked))
            self.run(chosen[-1], truth(chosen[-1], **asked), **asked)
        return chosen

    def chance(self, path, **asked):
        answer = self.simulation.answer(**asked)
        return answer.chances[answer.menu.index[path]]

    def estimate(self, path, **asked):
        answer = self.simulation.answer(**asked)
        return answer.estimate(answer.menu.index[path])

    def insight(self, **asked):
        return self.simulation.learner.insight(self.simulation.question(**asked))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("now", [0.3, [1, 0.3]], ids=["blind", "named"])
def test_a_settled_path_that_starts_failing_loses_its_traffic_within_100_runs(seed, now):
    world = World([A, B], seed)
    for turn in range(1200):
        world.run(*((B, 0.8) if turn % 120 == 0 else (A, 0.95)))
    assert world.simulation.habit.k(A) >= 0.99
    chosen = world.play(100, {A: now, B: 0.8}.get)
    assert chosen.count(A) < 40
    assert chosen[50:].count(A) < 10


@pytest.mark.parametrize("seed", range(3))
def test_a_lucky_start_does_not_win_for_good(seed):
    world = World([A, B], seed)
    for path, truth in [(A, 1)] * 10 + [(B, 0)] * 3:
        world.run(path, truth)
    assert world.play(1000, {A: 0.6, B: 0.85}.get)[-200:].count(B) > 180


@pytest.mark.parametrize("seed", range(3))
def test_a_better_newcomer_overtakes_10000_runs_within_100(seed):
    world, older = World([A, C], seed), Evidence()
    runs = [Run.of(A, world.rng.random() < 0.7) for _ in range(10_000)]
    for run in runs[:9000]:
        older.add(run)
        world.simulation.evidence.add(run)
    world.simulation.learner.prime(older)
    for run in runs[9000:]:
        world.simulation.report(run)
    assert world.estimate(A).mean == pytest.approx(0.7, abs=0.04)
    assert world.play(100, {A: 0.7, C: 0.95}.get)[50:].count(C) > 45


@pytest.mark.parametrize("names_steps", [True, False])
def test_a_mended_tool_is_found_again(names_steps):
    world = World([A, ("fetch", "llm")], names_steps=names_steps)

    def while_parse_is(rate):
        return lambda path: [0.98, rate if path == A else 0.7]

    world.play(400, while_parse_is(0.97))
    assert world.play(500, while_parse_is(0.05)).count(A) < 40
    assert world.play(800, while_parse_is(0.97))[-200:].count(A) > 180


def test_a_change_is_shown():
    world = World([A, B])
    for truth in [[0.98, 0.95]] * 300 + [[0.98, 0.1]] * 20:
        world.run(A, truth)
    shown = world.insight()
    assert shown["changes"][0]["step"] == shown["risky_steps"][0]["step"] == "parse"
    assert shown["risky_steps"][0]["success"] < 0.5
    assert shown["views"] == {"steps_as_risks": 1, "whole_runs": 0, "like_users": 0}


@pytest.mark.parametrize("names_steps", [True, False])
def test_finds_good_unrun_paths_among_a_million(names_steps):
    stages = [[f"{stage}-{tool}" for tool in range(10)] for stage in range(6)]
    world = World(PathSpace.of_stages(stages), names_steps=names_steps)
    rates = {step: 0.99 if step[-1] in "27" else 0.7 for stage in stages for step in stage}
    for _ in range(1500 if names_steps else 3000):
        path = tuple(map(world.rng.choice, stages))
        world.run(path, [rates[step] for step in path])
    answer = world.simulation.answer()
    path = answer.menu.paths[answer.chances.argmax()]
    assert path not in world.simulation.evidence.paths
    # A path taken at random works one time in five.
    assert math.prod(rates[step] for step in path) > 0.6


@pytest.mark.parametrize("names_steps", [True, False])
def test_notices_tools_that_clash(names_steps):
    world = World(PathSpace.of_stages(GRID), names_steps=names_steps)
    for path in list(itertools.product(*GRID)) * 40:
        truth = [0.97 if step[-1] == "0" else 0.85 for step in path]
        truth[1] *= 0.3 if path[:2] == ("fetch0", "parse0") else 1
        world.run(path, truth)
    assert world.insight()["clashes"][0]["steps"] == ["fetch0", "parse0"]
    assert sum(world.chance(("fetch0", "parse0", last)) for last in GRID[2]) < 0.01


def test_a_step_may_help():
    world = World([("small",), ("small", "retry"), ("large",), ("large", "retry")])
    for path, rate in [(("small",), 0.4), (("small", "retry"), 0.7), (("large",), 0.7)] * 100:
        world.run(path, rate)
    assert world.estimate(("large", "retry")).mean > world.estimate(("large",)).mean


@pytest.mark.parametrize(
    ("low", "high"),
    [("pdf", "html"), (False, True), (1e-9, 2e-9), (-1e308, 1e155), ("x" * 999, "x" * 998)],
    ids=range(5),
)
def test_uses_the_context_that_matters(low, high):
    world = World([A, B])

    def ask():
        rng = world.rng
        noise = {"id": str(rng.random()), "load": rng.random(), f"rare{rng.randrange(40)}": "x"}
        return {"context": {"kind": rng.choice([low, high]), **noise}}

    def truth(path, context):
        return 0.9 if (path == A) == (context["kind"] == low) else 0.3

    world.play(400, truth, ask)
    # Any one path would work 240 times.
    assert world.simulation.evidence.total.successes > 310
    for path in [A, B] * 50:
        asked = ask()
        world.run(path, truth(path, **asked), **asked)
    assert world.chance(A, context={"kind": low}) > 0.9
    assert world.chance(B, context={"kind": high}) > 0.9
    assert world.estimate(A, context={"kind": low}).low > world.estimate(A, context={"kind": high}).mean
    assert world.insight()["context"][0]["key"] == "kind"


def test_a_user_is_given_what_suits_like_users():
    paths = [(name,) for name in "abcd"]
    world = World(paths)
    for user, path, _ in itertools.product(range(20), paths, range(4)):
        world.run(path, 0.95 if (path[0] in "ab") == (user % 2 == 0) else 0.1, user=f"user{user}")
    for _ in range(3):
        world.run(("a",), 0, user="ada")
        world.run(("c",), 0, user="bob")
    assert world.estimate(("d",), user="ada").mean > 0.7 > 0.3 > world.estimate(("b",), user="ada").mean
    assert world.chance(("a",), user="bob") + world.chance(("b",), user="bob") > 0.95
    assert world.insight()["views"]["like_users"] > 0.9


@pytest.mark.parametrize(("weight", "best"), [(0, A), (0.5, B)])
def test_cost_weight_buys_a_cheaper_path(weight, best):
    world = World([A, B])
    world.simulation.evidence.set_weights(weight, 0)
    chosen = []
    for _ in range(400):
        chosen.append(path := world.simulation.choose())
        world.run(path, 0.95 if path == A else 0.75, cost=1.0 if path == A else 0.01)
    assert chosen[-100:].count(best) > 90


def test_fine_differences_of_reward_count_but_not_as_success():
    world = World([A, B])
    for path, reward in [(A, 0.6), (B, 0.66)] * 60:
        world.run(path, 1, reward=reward + world.rng.uniform(-0.05, 0.05))
    assert world.chance(B) > 0.95
    assert world.simulation.answer().values == pytest.approx([0.6, 0.66], abs=0.02)
    assert world.estimate(A).mean > 0.95


def test_copes_with_late_and_lost_outcomes():
    world, rates, chosen = World([A, B, C]), {A: 0.5, B: 0.9, C: 0.6}, []
    for turn in range(600):
        chosen.append(world.simulation.choose())
        if turn >= 50 and world.rng.random() > 0.3:
            world.run(chosen[turn - 50], rates[chosen[turn - 50]])
    assert chosen[300:].count(B) > 270


def test_steps_already_done_are_no_longer_a_risk():
    world = World([A, ("fetch", "llm")])
    for _ in range(300):
        world.run(A, [0.5, 0.95])
    assert world.estimate(A).mean == pytest.approx(0.475, abs=0.07)
    assert world.estimate(A, done=("fetch",)).mean == pytest.approx(0.95, abs=0.05)
    assert world.estimate(A, done=A) == (1, 1, 1)


def test_resumed_failures_leave_whole_runs_alone():
    world = World([A, B])
    for path, rate in [(A, 0.9), (B, 0.6)] * 100:
        world.run(path, rate)
    for _ in range(40):
        world.simulation.report(Run.of(A, False, done=1))
    assert world.chance(A) > 0.9
    assert world.estimate(A, done=("fetch",)).mean < 0.3


@pytest.mark.parametrize("pattern", [[1], [0], [1, 0], [1] * 30, [0] * 10, [1, 1, 0] * 50], ids=len)
def test_equal_records_get_equal_chances(pattern):
    world = World([A, B, C])
    for outcome, path in itertools.product(pattern, [A, B, C]):
        world.run(path, outcome)
    assert world.simulation.answer().chances == pytest.approx([1 / 3] * 3)


def test_a_plausible_alternative_keeps_a_small_chance():
    world = World([A, B, C])
    for turn in range(100):
        for path, wins in ((A, 8), (B, 7), (C, 0)):
            world.run(path, turn % 10 < wins)
    assert 0.001 < world.chance(B) < 0.02
    assert world.chance(C) < 1e-4


@pytest.mark.parametrize("names_steps", [True, False])
def test_intervals_cover_the_truth(names_steps):
    covered = []
    for seed in range(24):
        world = World(PathSpace.of_stages(GRID), seed, names_steps)
        rates = {step: world.rng.uniform(0.7, 0.99) for stage in GRID for step in stage}
        world.play(300, lambda path, rates=rates: [rates[step] for step in path])
        for path in itertools.product(*GRID):
            _, low, high = world.estimate(path)
            covered.append(low <= math.prod(rates[step] for step in path) <= high)
    assert sum(covered) / len(covered) > 0.88


def test_many_idle_numbers_do_not_scatter_the_forecast():
    scatter = []
    for seed in range(3):
        world = World([A, B, C], seed)

        def ask(rng=world.rng):
            return {"context": {f"metric{at}": rng.random() for at in range(24)}}

        world.play(600, lambda path, context: {A: 0.8, B: 0.7, C: 0.6}[path], ask)
        scatter.append(statistics.stdev(world.estimate(A, **ask()).mean for _ in range(50)))
    assert statistics.mean(scatter) < 0.05


def test_equal_records_from_different_contexts_are_no_tie():
    world = World([A, B])
    for path, kind in [(A, "pdf"), (B, "html")]:
        for _ in range(3):
            world.run(path, 1, context={"kind": kind})
    world.run(A, 0, context={"kind": "html"})
    world.run(B, 0, context={"kind": "pdf"})
    assert world.chance(A, context={"kind": "pdf"}) > 0.6
