"""What each path is worth to a job, given the attempts that may follow it."""

import math
from typing import NamedTuple

import numpy as np

from trodden_learners.auto.joint_failure import History, JointFailure
from trodden_learners.auto.model import LogOdds, logistic
from trodden_learners.auto.trials import Trials
from trodden_learners.core.run import Attempt, Floats

# So many first moves are looked into.
BEAM = 5
# Paths are ranked by their cost for each success as if they cost this much more, which orders the free ones.
HANDLING = 0.01
# Success now is worth this much more than the same hope of it later, since hopes are less sure.
DISCOUNT = 0.93
LEAST_RARITY = 1e-6
BONUS, BONUS2, DEEP, GROW = 1.1, 0.95, 0.7, 0.03


class Stage(NamedTuple):
    """A job after some failures, real or imagined."""

    history: History
    # The log-odds of each trial and of each path.
    trials: Floats
    paths: LogOdds


class Move(NamedTuple):
    position: int
    stage: Stage


class Planner:
    def __init__(
        self, joint: JointFailure, trials: Trials, first: LogOdds, rewards: Floats | float, charges: Floats
    ) -> None:
        """`first` is each path's odds as a first attempt, and `rewards` what its success is worth."""
        self._joint, self._trials, self._first = joint, trials, first
        self.rewards, self.charges = rewards, charges
        # Like users and linked tasks have their say on whole paths.
        self._borrowed = first.centre - trials.of_paths(trials.odds).centre

    def stage(self, history: History) -> Stage:
        if not history.tried:
            return Stage(history, self._trials.odds.centre, self._first)
        odds = self._joint.odds(self._trials, history)
        centre, variance = self._trials.of_paths(odds)
        return Stage(history, odds.centre, LogOdds(centre + self._borrowed, variance))

    def after(self, stage: Stage, position: int) -> Stage:
        failure = self._trials.likeliest_failure(position, stage.trials)
        return self.stage(extended(stage.history, failure, stage.paths.centre.item(position)))

    def values(self, stage: Stage, attempts: int, runs: int) -> tuple[Floats, Floats]:
        """The upper bound on the job's worth if each path is tried now, and how uncertain that is."""
        bonus = (BONUS2 if stage.history.tried else BONUS) * (runs / 500 + 0.1) ** GROW
        chances, onward = _upper(stage.paths, bonus), np.zeros(len(self.charges))
        if attempts > 1:
            beam = self._moves(chances, BEAM)
            found = [self.best_plan(self.after(stage, at), attempts - 1, bonus * DEEP)[0] for at in beam]
            onward[:], onward[beam] = min(found), found
        stakes = self.rewards - DISCOUNT * onward
        spreads = np.abs(stakes) * (chances - logistic(stage.paths.centre)) / bonus
        return chances * stakes + DISCOUNT * onward - self.charges, spreads

    def best_plan(
        self, stage: Stage, attempts: int, bonus: float, width: int = 2
    ) -> tuple[float, list[Move]]:
        """The worth of going on, and how. Beyond the next attempt, only one way is followed."""
        chances = _upper(stage.paths, bonus)
        gains = chances * self.rewards - self.charges
        top = int(gains.argmax())
        best: tuple[float, list[Move]] = (
            (gains.item(top), [Move(top, stage)]) if gains[top] > 0 else (0.0, [])
        )
        for at in self._moves(chances, width) if attempts > 1 and best[1] else ():
            onward, moves = self.best_plan(self.after(stage, at), attempts - 1, bonus, 1)
            worth = gains.item(at) + (1 - chances.item(at)) * DISCOUNT * onward
            if worth > best[0]:
                best = worth, [Move(at, stage), *moves]
        return best

    def _moves(self, chances: Floats, most: int) -> list[int]:
        """The cheapest for each success, which is the right order where failures are independent; and
        the best alone."""
        gains = chances * self.rewards
        cheapest = (-gains / (self.charges + HANDLING)).argsort(kind="stable")[:most].tolist()
        alone = int((gains - self.charges).argmax())
        return cheapest if most == 1 or alone in cheapest else [*cheapest[:-1], alone]


def extended(history: History, failure: Attempt, log_odds: float) -> History:
    miss = 0.5 - 0.5 * math.tanh(0.5 * log_odds)
    return History((*history.tried, failure), max(history.rarity * miss, LEAST_RARITY))


def _upper(odds: LogOdds, deviations: float) -> Floats:
    return logistic(odds.centre + deviations * np.sqrt(odds.variance)) if deviations else odds.mean()
