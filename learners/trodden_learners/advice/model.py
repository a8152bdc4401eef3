"""The model of a task's open-ended runs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from trodden_learners.advice import choice, priors
from trodden_learners.advice.chance import Chance, LogOdds
from trodden_learners.advice.giving_up import GivingUp
from trodden_learners.advice.history import Step, steps_of
from trodden_learners.advice.request import request_features
from trodden_learners.advice.states import States, states_of
from trodden_learners.advice.step_table import FINISH, Forecast, StepTable
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Z95, Estimate
from trodden_learners.core.learner import Observer, Params
from trodden_learners.core.run import EDGE, Context, Floats, Run
from trodden_learners.features.encoder import PlainEncoder

GIVE_UP_BELOW = 0.05
GOING_FEATURES, FINISHING_FEATURES = 384, 256
# A run's states share one result, so together they count for about this many, and none for more than that.
RUN_WEIGHT, STATE_WEIGHT = 2.0, 1.0
# A step is credited by TD(λ). The discount makes a step that changes nothing a little worse than none.
LAMBDA, DISCOUNT = 0.9, 0.95
# As the share of runs that end in a state rises between these, its chance becomes that of finishing.
MOSTLY_ENDS = (0.85, 0.95)
# With no list of tools, a step that is rarer than this in a state may not be at hand, and is explored less.
AT_HAND = 0.02


class Move(NamedTuple):
    # None is to finish now.
    step: str | None
    probability: float
    usual: float
    success: Estimate


class Advice(NamedTuple):
    # The likeliest first. Their probabilities sum to 1.
    moves: list[Move]
    success: Estimate
    give_up: bool
    # It would give up, but this run is to show whether that is still right.
    on_trial: bool


class RunModel(Observer[Params]):
    name = "next"
    plans_jobs = True
    format = 3
    stored = {
        "runs": int,
        "successes": int,
        "length": float,
        "encoder": PlainEncoder,
        "going_on": Chance,
        "finishing": Chance,
        "table": StepTable,
        "giving_up": GivingUp,
    }

    def __init__(self, evidence: Evidence, params: Params) -> None:
        super().__init__(evidence, params)
        self.runs = self.successes = 0
        # The mean number of steps, lately.
        self.length = 0.0
        self.encoder = PlainEncoder()
        self.going_on = Chance(priors.GOING_ON, GOING_FEATURES)
        self.finishing = Chance(priors.FINISHING, FINISHING_FEATURES)
        self.table, self.giving_up = StepTable(), GivingUp()

    def observe(self, run: Run) -> None:
        steps, row = steps_of(run), self.encoder.learn(run.context, run.user, [])
        first = min(run.done, len(steps))
        states = states_of(steps, request_features(self.encoder, row, run.context), first)
        names = [step.name for step in steps[first:]]
        self.runs, self.successes = self.runs + 1, self.successes + run.success
        self.length += (len(names) - self.length) / min(self.runs, 200)

        belief = self.going_on.log_odds(states)
        chances, hopes = belief.chances, belief.bound(Z95)
        lowest = hopes[:-1].min(initial=1.0)
        self.giving_up.note(1.0 if run.gave_up else lowest, 1.0 if run.success else hopes[-1])
        weights = np.full(len(names), min(RUN_WEIGHT / max(self.length, 1), STATE_WEIGHT))
        # A run that ends just where it would be told to may have given up without saying so.
        if run.gave_up or (not run.success and hopes[-1] < GIVE_UP_BELOW <= lowest):
            result = float(chances[-1])
            if run.gave_up:
                # It shows that better states can lead to this one, and nothing of those that are no better.
                weights *= (1 - result / chances[:-1]).clip(0)
        else:
            result = float(run.success)
            self.finishing.learn(states.rows(slice(-1, None)), result, np.ones(1))
            names.append(EDGE)
        if names:
            self.table.learn(states, names, run.success, chances[:-1], _returns(chances[:-1], result))
        if weights.any():
            self.going_on.learn(states.rows(slice(-1)), result, weights)

    def chances(self, steps: Sequence[Step], context: Context, user: str | None) -> list[Estimate]:
        """That the run ends well, before its first step and after each."""
        states = self._states(steps, context, user, 0)
        beliefs = self.going_on.log_odds(states), self.finishing.log_odds(states)
        return self._overall(*beliefs, self.table.endings(states)).estimates()

    def advise(
        self,
        steps: Sequence[Step],
        context: Context,
        user: str | None,
        tools: Sequence[str] | None = None,
        blocked: Collection[str] = (),
        give_up_below: float = GIVE_UP_BELOW,
    ) -> Advice:
        state = self._states(steps, context, user, len(steps))
        going_on, finishing = self.going_on.log_odds(state), self.finishing.log_odds(state)
        forecast = self.table.forecast(state)
        (success,) = self._overall(going_on, finishing, forecast.taken[FINISH:1]).estimates()
        offered = self.table.names[1:] if tools is None else dict.fromkeys(tools)
        names = [name for name in offered if name not in blocked]
        moves = self._moves(names, tools is not None, forecast, going_on, finishing, bool(steps))
        hopeless = success.high < give_up_below
        on_trial = hopeless and self.giving_up.is_trial_due(give_up_below, self.successes)
        return Advice(
            sorted(moves, key=lambda move: -move.probability), success, hopeless and not on_trial, on_trial
        )

    def _states(self, steps: Sequence[Step], context: Context, user: str | None, first: int) -> States:
        row = self.encoder.encode(context, user)
        return states_of(steps, request_features(self.encoder, row, context), first)

    def _overall(self, going_on: LogOdds, finishing: LogOdds, endings: Floats) -> LogOdds:
        """A run that asks is taken to go on, except from where nearly all runs end."""
        share = np.interp(endings, MOSTLY_ENDS, (0, 1)) * (len(self.table.steps) > 1)
        return LogOdds(*((1 - share) * a + share * b for a, b in zip(going_on, finishing, strict=True)))

    def _moves(
        self,
        names: list[str],
        at_hand: bool,
        forecast: Forecast,
        going_on: LogOdds,
        finishing: LogOdds,
        begun: bool,
    ) -> list[Move]:
        # Before any success, no step is usual.
        shown = float(self.successes > 0)
        finish = Move(None, 1.0, shown * float(forecast.usual[FINISH]), *finishing.estimates())
        if not names:
            return [finish]
        columns = self.table.steps.find([(name,) for name in names])
        known = columns >= 0
        usual = np.where(known, forecast.usual[columns], 1 / (len(forecast.usual) + self.successes))
        effect = known * forecast.effect[columns]
        variance = np.where(known, forecast.variance[columns], forecast.prior_variance)
        open_to_trial = np.ones(len(names)) if at_hand else (forecast.taken[columns] / AT_HAND).clip(0, 1)
        chances = choice.among_steps(usual, effect, variance, open_to_trial)

        advised = LogOdds(going_on.mean + chances.dot(effect), going_on.variance)
        ends = choice.of_finishing(finish.usual, finishing, advised) if shown else choice.BLIND_FINISH * begun
        estimates = LogOdds(going_on.mean + effect, going_on.variance + variance).estimates()
        moves = map(Move, names, ((1 - ends) * chances).tolist(), (shown * known * usual).tolist(), estimates)
        return [*moves, finish._replace(probability=ends)]


def _returns(chances: Floats, result: float) -> Floats:
    """What came of each step: the chances of the states after it, and in the end the result."""
    returns = np.zeros(len(chances))
    for at in reversed(range(len(chances))):
        returns[at] = result
        result = DISCOUNT * (LAMBDA * result + (1 - LAMBDA) * chances[at])
    return returns
