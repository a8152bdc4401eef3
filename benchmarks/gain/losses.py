"""The default learner beside a baseline, with and without `max_loss`."""

from collections.abc import Sequence

import numpy as np

from trodden_learners.core.baseline import Baseline
from trodden_learners.core.run import Run
from trodden_learners.core.space import listed
from trodden_learners.models.gain import Assignment, Comparison, Result
from trodden_learners.policy.rollout import Rollout
from trodden_learners.simulation import Simulation

# Each path's chance. The first is the baseline.
WORLDS = {
    "90%, and nine of 30% to 70%": [0.9, *np.linspace(0.3, 0.7, 9).tolist()],
    "70%, 50% and 90%": [0.7, 0.5, 0.9],
    "80%, and nine of 40% to 90%": [0.8, *np.linspace(0.4, 0.9, 9).tolist()],
}


def play(rates: Sequence[float], max_loss: float | None, jobs: int, seed: int) -> tuple[float, float, float]:
    """The furthest that success so far fell behind the baseline's, ever and from job 100; and the regret.

    A learned job counts as it went, against the baseline's true chance.
    """
    chances = {(f"tool{number}",): rate for number, rate in enumerate(rates)}
    baseline, comparison = Baseline((("tool0",),), max_loss=max_loss), Comparison(0, False)
    simulation, rng = Simulation("auto", listed(chances), seed=seed), np.random.default_rng(seed)
    lost, behind, regret = 0.0, [], 0.0
    for number in range(1, jobs + 1):
        share = comparison.share(baseline)
        decision = simulation.decide(rollout=Rollout(baseline.paths, share))
        assert decision.baseline is not None
        arm = Assignment(rng.random() < share, share, number)
        path, _ = (decision.baseline if arm.to_baseline else decision).draw_in_arm(rng.random)
        success = rng.random() < chances[path]
        simulation.report(Run.of(path, success))
        comparison.add(number, arm, Result(True, success))
        lost += 0 if arm.to_baseline else rates[0] - success
        behind.append(lost / number)
        regret += max(rates) - chances[path]
    return max(behind), max(behind[99:]), regret
