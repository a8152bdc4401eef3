"""Q-learning's update, and what follows from it."""

import pytest

from tests.learners.teaching import A, C, chances, favourite, history, run, shown, taught
from trodden_learners.core.space import listed
from trodden_learners.models import q_table

BOTH = pytest.mark.parametrize("name", ["q_learning", "mcts+q_learning"])


def test_the_update_worked_by_hand():
    runs = [run(A, True), run(A, False, failed_at=0), run(A, False, failed_at=1)]
    rows = shown(taught("q_learning", listed([A]), runs, alpha=0.5, gamma=0.9, step_cost=0.1))["q_values"]
    # 1. stop = 1; parse = −0.1 + 0.9 × 1 = 0.8; fetch = −0.1 + 0.9 × 0.8 = 0.62
    # 2. fetch = 0.62 + 0.5 (−1.1 − 0.62) = −0.24
    # 3. parse = 0.8 + 0.5 (−1.1 − 0.8) = −0.15; fetch = −0.24 + 0.5 (−0.1 + 0.9 × −0.15 + 0.24) = −0.2375
    assert {row["step"]: row["q"] for row in rows} == pytest.approx(
        {"fetch": -0.2375, "parse": -0.15, None: 1}
    )


@BOTH
@pytest.mark.parametrize(
    "longer", [("fetch", "clean", "parse"), ("fetch", "parse", "check"), ("x", "y", "z")]
)
def test_of_two_equally_reliable_paths_it_takes_the_shorter(name, longer):
    assert favourite(taught(name, listed([longer, A]), history({longer: 0.9, A: 0.9}, 100))) == A


def test_a_step_gets_no_credit_for_a_continuation_that_is_avoided():
    good, bad = ("fetch", "ocr"), ("fetch", "parse")
    simulation = taught("q_learning", listed([good, bad, C]), history({good: 1, bad: 0.1, C: 0.7}))
    assert favourite(simulation) == good
    assert favourite(simulation, avoid=frozenset({"ocr"})) == C


@BOTH
@pytest.mark.parametrize(("one", "other"), [("pdf", "html"), (20.0, 50_000.0), (True, False), (0.1, 0.01)])
def test_the_state_holds_a_coarse_context(name, one, other):
    runs = history({A: 0.9, C: 0.1}, context={"kind": one}) + history(
        {A: 0.1, C: 0.9}, context={"kind": other}
    )
    for number, each in enumerate(runs):
        each.context = {**each.context, "id": f"request{number}"}
    simulation = taught(name, listed([A, C]), runs)
    assert favourite(simulation, context={"kind": one, "id": "new"}) == A
    assert favourite(simulation, context={"kind": other, "id": "new"}) == C


def test_the_table_levels_off(monkeypatch):
    monkeypatch.setattr(q_table, "MAX_STATES", 50)
    monkeypatch.setattr(q_table, "MAX_ACTIONS", 10)
    runs = history({A: 0.9}) + [run((f"step{number}", "end"), False) for number in range(500)]
    simulation = taught("q_learning", listed([A, ("step1", "end")]), runs, optimism=0)
    states = simulation.learner.table.states
    assert len(states) <= 50
    assert max(len(state.q) for state in states.values()) <= 10
    assert favourite(simulation) == A


@BOTH
@pytest.mark.parametrize("length", [5, 12])
def test_a_longer_path_that_works_more_often_gets_most_runs(name, length):
    longer = tuple(f"step{number}" for number in range(length))
    simulation = taught(name, listed([A, longer]), history({A: 0.8, longer: 0.9}, 300))
    assert chances(simulation)[longer] > 0.9
