"""The maths of links, without a server."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from benchmarks.links import cold_start, networks
from benchmarks.links.tasks import Task
from trodden_learners.core.run import Run
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.transfer import sample, trust
from trodden_learners.transfer.network import sources_of

X, Y = ("x",), ("y",)
SPACE = listed([X, Y])


def teach(task, path, successes, failures=0, **context):
    """Failures are spread evenly, and runs are timed in the order of teaching."""
    total = successes + failures
    for turn in range(total):
        fails = (turn + 1) * failures // total > turn * failures // total
        run = Run.of(path, not fails, 0 if fails else None)
        run.at, run.context = float(sum(each.runs for each in task.tasks.values())), context
        task.report(run)


def network(**links):
    tasks = {}
    return [Task(tasks, name, SPACE, list(named)) for name, named in links.items()]


def knows_x_is_best(task):
    teach(task, Y, 80, 20)
    teach(task, X, 190, 10)


def chance_of_x(task, **question):
    return task.listen().answer(**question).chances[0]


@given(st.lists(st.tuples(st.floats(-4, 4), st.floats(-8, 8), st.booleans()), max_size=60))
def test_trust_is_where_the_loss_is_least(rows):
    alone, gaps, rewards = np.array(rows, float).reshape(-1, 3).T

    def loss(value):
        said = alone + value * gaps
        held = trust.FIRMNESS / 2 * (value - trust.FIRST_TRUST) ** 2
        return (np.logaddexp(0, said) - rewards * said).sum() + held

    best = minimize_scalar(loss, bounds=(0, 1), method="bounded").x
    assert trust.fit_trust(alone, gaps, rewards) == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(
    ("rewards", "likeness"), [([], 1), ([1, 1], 1), ([0], 0.2), ([1, 0, 0], 1.8 * 0.2**2), ([0] * 900, 0)]
)
def test_likeness_is_a_likelihood_ratio_that_only_adds_variance(rewards, likeness):
    """Alone the chance is 0.5, and at the first trust it is 0.9."""
    gaps = np.full(len(rewards), np.log(9) / trust.FIRST_TRUST)
    found = trust.likeness_of(np.zeros(len(rewards)), gaps, np.array(rewards, float))
    assert found == pytest.approx(likeness, abs=1e-5)
    assert found > 0


@given(st.dictionaries(st.sampled_from("abcde"), st.dictionaries(st.sampled_from("abcdef"), st.floats(0, 1))))
def test_the_radius_is_under_one_in_any_graph(trusts):
    assert trust.spectral_radius({name: trust.weights_of(row) for name, row in trusts.items()}) < 0.9501


def test_the_radius_of_a_ring_is_the_geometric_mean_of_its_weights():
    assert trust.spectral_radius({"a": {"b": 0.9}, "b": {"a": 0.4}}) == pytest.approx(0.6)


def test_nothing_comes_back_round_a_ring():
    ringed, alone = network(a="b", b="c", c="a"), network(a="")[0]
    for task in (ringed[0], alone):
        knows_x_is_best(task)
    assert chance_of_x(ringed[1]) > 0.9
    assert ringed[0].listen().answer().estimate(0) == alone.answer().estimate(0)


def test_two_routes_bring_no_more_than_one():
    estimates = []
    for first in ("b", "bc"):
        a, *_, d = network(a=first, b="d", c="d", d="")
        knows_x_is_best(d)
        estimates.append(a.listen().answer().estimate(0))
    assert estimates[0] == estimates[1]
    assert estimates[0].mean > 0.9


def test_a_distrusted_task_passes_nothing_on():
    a, b, c = network(a="b", b="c", c="")
    knows_x_is_best(b)
    teach(a, X, 2, 20)
    teach(c, X, 2, 20)
    assert [source.member.name for source in sources_of(a.member, lambda name: a.tasks[name].member)] == ["b"]
    assert a.listen().learner.transfer_prior is None


def test_an_unlike_neighbour_talks_no_path_down_but_is_still_heard_on_outages():
    (new, old), alone = network(n="o", o=""), network(a="")[0]
    teach(old, Y, 20, 80)
    teach(old, X, 194, 6)
    for task in (new, alone):
        teach(task, X, 32, 8)
    assert new.trusts()["o"] > 0.1
    linked = new.listen().answer().values
    assert linked == pytest.approx(alone.answer().values, abs=0.001)
    teach(old, X, 0, 8)
    assert new.listen().answer().values[0] < linked[0] - 0.2


def outage():
    new, old = network(n="o", o="")
    knows_x_is_best(old)
    knows_x_is_best(new)
    teach(old, X, 0, 8)
    assert chance_of_x(new) < 0.05
    return new, old


def test_own_successes_refute_an_outage_elsewhere():
    new, _ = outage()
    teach(new, X, 6)
    assert chance_of_x(new) > 0.9


def test_an_outage_elsewhere_is_tested_soon_and_seldom_once_it_is_confirmed():
    new, _ = outage()
    teach(new, Y, 3, 1)
    assert chance_of_x(new) > 0.9
    teach(new, X, 0, 1)
    teach(new, Y, 16, 4)
    assert chance_of_x(new) < 0.05


def test_news_from_a_neighbour_that_went_idle_wears_off():
    new, _ = outage()
    teach(new, X, 0, 1)
    teach(new, Y, 640, 160)
    assert chance_of_x(new) > 0.9


def test_a_mend_is_heard_from_a_neighbour_with_a_short_record():
    new, old = network(n="o", o="")
    teach(old, Y, 24, 6)
    teach(old, X, 29, 1)
    teach(old, X, 0, 10)
    assert chance_of_x(new) < 0.05
    teach(old, X, 57, 3)
    assert chance_of_x(new) > 0.9


def test_an_outage_that_proves_false_here_costs_trust():
    new, _ = outage()
    teach(new, X, 20)
    assert new.trusts()["o"] < 0.3


def test_a_calm_neighbour_does_not_hold_a_task_in_its_own_outage():
    new, old = network(n="o", o="")
    knows_x_is_best(old)
    knows_x_is_best(new)
    teach(new, X, 0, 8)
    assert chance_of_x(new) < 0.05


def test_what_suits_a_context_is_passed_on():
    new, old = network(n="o", o="")
    for _ in range(8):
        for kind, good, poor in (("pdf", X, Y), ("html", Y, X)):
            teach(old, good, 5, kind=kind)
            teach(old, poor, 2, 3, kind=kind)
    assert chance_of_x(new, context={"kind": "pdf"}) > 0.9
    assert chance_of_x(new, context={"kind": "html"}) < 0.1


def test_a_space_too_large_to_list_is_searched_with_the_neighbours_beliefs():
    stages = [[f"{stage}-{tool}" for tool in range(7)] for stage in range(4)]
    best, tasks = tuple(stage[4] for stage in stages), {}
    old, new = (
        Task(tasks, name, PathSpace.of_stages(stages), links) for name, links in (("o", ""), ("n", "o"))
    )
    for _ in range(5):
        for at, stage in enumerate(stages):
            for tool in stage:
                path = (*best[:at], tool, *best[at + 1 :])
                old.report(Run.of(path, path == best, None if path == best else at))
    assert new.listen().choose() == best


def test_the_sample_is_bounded_and_comes_back_from_a_snapshot():
    kept = sample.Sample((n, Run.of((str(n % (100 if n < 500 else 9)),), n % 3 > 0)) for n in range(2000))
    assert (len(kept.table.trials), len(kept.by_path)) == (sample.MOST_RUNS, sample.MOST_PATHS)
    assert list(sample.Sample.load(kept.dump()).by_path.items()) == list(kept.by_path.items())
    large = Run.of(X, True)
    large.context = {str(key): "x" * 2000 for key in range(256)}
    assert len(sample.Sample((n, large) for n in range(50)).table.trials) == 4


def test_a_like_neighbour_saves_regret_and_an_inverted_one_loses_its_trust(monkeypatch):
    monkeypatch.setattr(cold_start, "NEIGHBOUR_RUNS", 600)
    monkeypatch.setattr(cold_start, "FIRST_RUNS", 100)

    def mean(kind):
        olds = [kind and cold_start.neighbour("documents", kind, seed) for seed in range(3)]
        return cold_start.Result(
            *np.mean([cold_start.cold_start("documents", o, s) for s, o in enumerate(olds)], 0)
        )

    like = mean("like")
    assert like.regret < mean(None).regret / 2
    assert mean("inverted").trust < 0.4 < like.trust


def test_a_ring_settles(monkeypatch):
    monkeypatch.setattr(networks, "STEPS", 300)
    _, _, highest_radius, error, _ = networks.ring(0)
    assert 0.5 < highest_radius < 1
    assert error < 0.003


def test_a_chain_of_like_tasks_is_nearer_the_truth_than_each_alone(monkeypatch):
    monkeypatch.setattr(networks, "STEPS", 60)
    linked, _, alone = np.mean([networks.chain("rates", seed) for seed in range(4)], (0, 2))
    assert linked < 0.8 * alone
