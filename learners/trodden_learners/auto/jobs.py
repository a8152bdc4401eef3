"""Learning from later attempts, and choosing for a whole job."""

import numpy as np

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.joint_failure import History, JointFailure
from trodden_learners.auto.model import Model
from trodden_learners.auto.planning import Planner, Stage, extended
from trodden_learners.auto.policy import softened
from trodden_learners.auto.trials import Trials
from trodden_learners.core.learner import Option, Sequel
from trodden_learners.core.run import Attempt, Floats, Run

# Of the jobs that seem not worth another attempt, this share gets one, so that a change can be noticed.
TESTED = 0.04
MOST_FALLBACKS = 8


def history_of(model: Model, joint: JointFailure, tried: tuple[Attempt, ...], context: Floats) -> History:
    history = History()
    if tried:
        paths = list(dict.fromkeys(attempt.path for attempt in tried))
        trials = Trials(model, MenuDesign(paths, 0), context)
        for attempt in tried:
            odds = trials.of_paths(joint.odds(trials, history) if history.tried else trials.odds)
            history = extended(history, attempt, odds.centre.item(paths.index(attempt.path)))
    return history


def learn_later(model: Model, joint: JointFailure, run: Run) -> None:
    """Each model learns what the other leaves unexplained."""
    if run.done and run.done >= len(run.path):
        return
    context = model.layout.encoder.encode(run.context, run.user)
    trials, failed_at = Trials(model, MenuDesign([run.path], run.done), context), run.failed_at
    steps, wholes = trials.steps_of(0), range(trials.steps, len(trials.names.all))
    if failed_at is not None and steps:
        results = {
            trial: at != failed_at for at, trial in enumerate(steps[: failed_at - run.done + 1], run.done)
        }
    else:
        results = dict.fromkeys(steps if run.success else (), True) | dict.fromkeys(wholes, run.success)
    centre, variance = joint.learn(trials, history_of(model, joint, run.tried, context), results)
    shifts = list(zip(centre.tolist(), variance.tolist(), strict=True))
    # A view that is idle has no trials. It takes the shift of the trial most like its own.
    usual = min(shifts, default=(0.0, 0.0))
    by_step = [shifts[trial] for trial in steps] or [usual] * (len(run.path) - run.done)
    model.learn(run, by_step, [shifts[trial] for trial in wholes] or [usual])


def choose(planner: Planner, stage: Stage, attempts: int, explores: bool) -> tuple[Floats, float]:
    """The chance of each path, and of giving up once the likeliest is drawn."""
    values, spreads = planner.values(stage.history, attempts, explores)
    best = int(values.argmax())
    if values[best] > 0:
        return softened((values[best] - values) ** 2 / (spreads**2 + spreads[best] ** 2 + 1e-12)), 0.0
    # The less that a test is expected to lose, the oftener it is made.
    chances = 1 / (1e-3 - values)
    chances *= TESTED / chances.sum()
    chances[best] += 1 - TESTED
    return chances, (1 - TESTED) / chances.item(best)


def sequel(planner: Planner, stage: Stage, attempts: int, position: int) -> Sequel:
    paths, following = planner.menu.paths, planner.after(stage, position)
    moves = planner.best_plan(following, attempts - 1, 0.0, 3)[1] if attempts > 1 else []
    gains = following.paths.mean() * planner.rewards - following.charges
    ranked = [move.position for move in moves[:1]] + np.argsort(-gains, kind="stable")[
        :MOST_FALLBACKS
    ].tolist()
    return Sequel(
        [Option(paths[at], then.paths.estimate(at)) for at, then in moves],
        [Option(paths[at], following.paths.estimate(at)) for at in dict.fromkeys(ranked) if at != position],
    )
