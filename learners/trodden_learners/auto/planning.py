"""What each path is worth to a job, given the attempts that may follow it."""

import math
from typing import NamedTuple

import numpy as np

from trodden_learners.auto.joint_failure import History, JointFailure
from trodden_learners.auto.model import LogOdds, logistic
from trodden_learners.auto.trials import Trials
from trodden_learners.core.run import Attempt, Floats
from trodden_learners.core.space import Menu

# So many first moves are looked into.
BEAM = 5
# Paths are ranked by their cost for each success as if they cost this much more, which orders the free ones.
# A retry is charged at least this, so that a hopeless one is not made for being free.
HANDLING = 0.01
# Success now is worth this much more than the same hope of it later, since hopes are less sure.
DISCOUNT = 0.9
# Until a task has had so many later attempts, a retry waits for the other paths, as it would by hand.
BEFORE_RETRIES = 20
LEAST_RARITY = 1e-6
# The exploration bonus, in standard deviations. It falls with this power of the chance of getting so far,
# since what is learned of rare failures is seldom used. Attempts to come get only a part of it.
BONUS, RARITY_POWER, AHEAD = 1.1, 0.15, 0.7


class Stage(NamedTuple):
    """A job after some failures, real or imagined."""

    history: History
    # The log-odds of each trial and of each path.
    trials: Floats
    paths: LogOdds
    charges: Floats

    def upper(self, bonus: float) -> Floats:
        if not bonus:
            return self.paths.mean()
        deviations = bonus * self.history.rarity**RARITY_POWER
        return logistic(self.paths.centre + deviations * np.sqrt(self.paths.variance))


class Move(NamedTuple):
    position: int
    stage: Stage


class Planner:
    def __init__(
        self,
        joint: JointFailure,
        menu: Menu,
        trials: Trials,
        first: LogOdds,
        rewards: Floats | float,
        charges: Floats,
    ) -> None:
        """`first` is each path's odds as a first attempt, and `rewards` what its success is worth."""
        self._joint, self._trials, self._first, self._charges = joint, trials, first, charges
        self.menu, self.rewards = menu, rewards
        # Like users and linked tasks have their say on whole paths.
        self._borrowed = first.centre - trials.of_paths(trials.odds).centre

    def stage(self, history: History, explores: bool = False) -> Stage:
        if not history.tried:
            return Stage(history, self._trials.odds.centre, self._first, self._charges)
        odds = self._joint.odds(self._trials, history, explores)
        centre, variance = self._trials.of_paths(odds)
        paths = LogOdds(centre + self._borrowed, variance)
        return Stage(history, odds.centre, paths, self._charges_after(history.tried))

    def _charges_after(self, tried: tuple[Attempt, ...]) -> Floats:
        repeats = np.zeros(len(self.menu), bool)
        for attempt in tried:
            if attempt.failed_step:
                repeats |= self.menu.using(attempt.failed_step, self._trials.design.done)
            if (position := self.menu.index.get(attempt.path)) is not None:
                repeats[position] = True
        if self._joint.runs < BEFORE_RETRIES and not repeats.all():
            return self._charges + repeats
        return np.maximum(self._charges, HANDLING * repeats)

    def after(self, stage: Stage, position: int, explores: bool = False) -> Stage:
        failure = self._trials.likeliest_failure(position, stage.trials)
        return self.stage(extended(stage.history, failure, stage.paths.centre.item(position)), explores)

    def values(self, history: History, attempts: int, explores: bool) -> tuple[Floats, Floats]:
        """The upper bound on the job's worth if each path is tried now, and how uncertain that is."""
        stage, bonus = self.stage(history, explores), BONUS * explores
        chances, onward = stage.upper(bonus), np.zeros(len(self.menu))
        if attempts > 1:
            beam = _moves(chances * self.rewards, stage.charges, BEAM)
            found = [
                self.best_plan(self.after(stage, at, explores), attempts - 1, bonus * AHEAD)[0] for at in beam
            ]
            onward[:], onward[beam] = min(found), found
        stakes = self.rewards - DISCOUNT * onward
        spreads = np.abs(stakes) * (chances - logistic(stage.paths.centre))
        worth = chances * stakes + DISCOUNT * onward - stage.charges
        # An attempt that does not pay by itself cannot pay by leading to others.
        alone = chances * self.rewards - stage.charges
        return np.where(alone > 0, worth, alone), spreads

    def best_plan(
        self, stage: Stage, attempts: int, bonus: float, width: int = 2
    ) -> tuple[float, list[Move]]:
        """The worth of going on, and how. Beyond the next attempt, only one way is followed."""
        chances = stage.upper(bonus)
        gains = chances * self.rewards - stage.charges
        top = int(gains.argmax())
        if gains[top] <= 0:
            return 0.0, []
        best = gains.item(top), [Move(top, stage)]
        for at in _moves(chances * self.rewards, stage.charges, width) if attempts > 1 else ():
            onward, moves = self.best_plan(self.after(stage, at, bonus > 0), attempts - 1, bonus, 1)
            worth = gains.item(at) + (1 - chances.item(at)) * DISCOUNT * onward
            if worth > best[0]:
                best = worth, [Move(at, stage), *moves]
        return best


def _moves(rewards: Floats, charges: Floats, most: int) -> list[int]:
    """The cheapest for each success, which is the right order where failures are independent; and the
    best alone."""
    cheapest: list[int] = (-rewards / (charges + HANDLING)).argsort(kind="stable")[:most].tolist()
    alone = int((rewards - charges).argmax())
    return cheapest if most == 1 or alone in cheapest else [*cheapest[:-1], alone]


def extended(history: History, failure: Attempt, log_odds: float) -> History:
    miss = 0.5 - 0.5 * math.tanh(0.5 * log_odds)
    return History((*history.tried, failure), max(history.rarity * miss, LEAST_RARITY))
