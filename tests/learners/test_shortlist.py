"""What a large space's menu must not leave out."""

import numpy as np

from tests.learners.teaching import MILLION, history, run, taught
from trodden_learners.core.space import PathSpace
from trodden_learners.models.shortlist import shortlist

PLAIN = tuple(stage[0] for stage in MILLION)


def menu_after(first_runs, cost_weight=0.0):
    """Then 200 other paths succeed once each, dearly."""
    space, rng = PathSpace.of_stages(MILLION), np.random.default_rng(0)
    lucky = [run(space.automaton.sample(rng), True, cost=1.0) for _ in range(200)]
    simulation = taught("ucb", space, first_runs + lucky)
    simulation.evidence.set_weights(cost_weight, 0)
    return shortlist(simulation.evidence, simulation.question()).paths


def test_a_well_tried_path_is_not_crowded_out_by_lucky_ones():
    assert PLAIN in menu_after(history({PLAIN: 0.4}, 100))


def test_a_cheap_path_is_kept_once_cost_counts():
    rivals = history({(*PLAIN[:5], step): 1 for step in MILLION[5][1:]}, 5, cost=1.0)
    runs = history({PLAIN: 0.5}, 2, cost=0.0) + rivals
    runs += history({PLAIN[:1]: 0}, 20, failed_at=0)
    assert PLAIN not in menu_after(runs)
    assert PLAIN in menu_after(runs, cost_weight=0.5)
