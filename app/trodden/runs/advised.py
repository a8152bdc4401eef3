"""Leading a run that has no path to keep to. Each step is chosen afresh, from all that came before."""

import random
import time

from trodden.advice.adviser import Adviser
from trodden.advice.schemas import RunSoFar
from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.domain.outcome import StepReport
from trodden.runs.state import GuidedRun
from trodden.state.open_ended import is_open_ended
from trodden.state.task_state import TaskState

# A guided agent does as it is told, so it explores only among steps that successful runs take this often.
PLAUSIBLE = 0.05
# Its client takes a complete run for a success, so finishing must be far more usual than that.
USUAL_END = 0.3


def has_set_paths(state: TaskState) -> bool:
    return state.settings.declared is not None or state.watch.lock(time.time()) is not None


def needs_advice(state: TaskState) -> bool:
    return not has_set_paths(state) and is_open_ended(state)


async def advise(adviser: Adviser, run: GuidedRun) -> None:
    """Sets the route to the steps taken, failures included, and the one that should follow."""
    brief, route, taken = run.brief, run.state.route, run.state.attempt.steps
    steps = [StepReport.model_construct(**step) for step in taken]
    answer = await adviser.advise(
        RunSoFar.model_construct(task=brief.task, steps=steps, context=brief.context, user=brief.user)
    )
    route.path, route.position = [step.name for step in steps], len(steps)
    route.chances.append([round(answer["success"][part], 4) for part in ("mean", "low", "high")])
    # As with a path, a run is begun whatever its chance.
    route.gave_up = answer["give_up"] and bool(steps)
    step, route.dead_end, route.why = _choose(run, answer)
    route.path += [] if step is None else [step]


def _choose(run: GuidedRun, answer: Json) -> tuple[str | None, bool, str]:
    """The next step, whether the run is at a dead end, and why."""
    route, taken, most = run.state.route, run.state.attempt.steps, run.brief.max_tries
    if route.gave_up:
        return None, True, answer["why"]
    if len(taken) >= limits.PATH_STEPS:
        return None, True, f"A run without a path has at most {limits.PATH_STEPS} steps."
    may_end = bool(taken) and taken[-1]["success"]
    options = [
        option
        for option in answer["options"]
        if option["step"] is not None or (may_end and option["usual"] >= USUAL_END)
    ]
    if not options:
        return None, True, "No step is left that is not blocked."
    usual = max(options, key=lambda option: option["usual"])
    spent = {step for step, failures in route.failures.items() if failures >= most}
    if usual["step"] in spent:
        return None, True, f"{usual['step']} would be next, but it has had all {most} of its tries."
    plausible = [
        option
        for option in options
        if option["step"] not in spent and option["usual"] >= PLAUSIBLE and option["probability"] > 0
    ]
    (chosen,) = (
        random.choices(plausible, [each["probability"] for each in plausible]) if plausible else [usual]
    )
    did = "finished" if chosen["step"] is None else f"went on with {chosen['step']}"
    return chosen["step"], False, f"From here, {chosen['usual']:.0%} of successful runs {did}."
