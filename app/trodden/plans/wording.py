"""Figures and changes as sentences."""

from collections import Counter
from collections.abc import Sequence

from trodden.domain.fields import Json
from trodden_learners.plans.advice import Doubt
from trodden_learners.plans.changes import Change
from trodden_learners.plans.later import tries_after_failure
from trodden_learners.plans.nodes import Node, Step, steps_of

INDEPENDENCE = "Tries are taken as independent, so a common cause of failure would lower the figure."
REPEATABLE = "Retries and checkpoints suit only steps that are safe to repeat."
MAX_NAMED = 3
ROUNDING_ERROR = 1e-12


def chance(share: float, beside: float | None = None) -> str:
    """With enough places that a near miss never reads as all or nothing, nor as the figure `beside` it."""
    miss = min(share, 1 - share)
    places = 4 if miss < 0.001 else 2 if miss < 0.01 else 1
    if beside is not None and abs(share - beside) > ROUNDING_ERROR:
        while round(share * 100, places) == round(beside * 100, places):
            places += 1
    if 0 < miss < 1e-6 and places == 4:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    return f"{share * 100:.{places}f}".rstrip("0").rstrip(".") + "%"


def success(share: float, budget: float | None) -> str:
    """So that it can be seen on which side of the budget it lies."""
    return chance(share, None if budget is None else 1 - budget)


def gained(gain: float) -> str:
    """In percentage points."""
    return "0" if gain <= 0 else f"+{gain * 100:.1f}" if gain >= 0.001 else f"+{gain * 100:.1g}"


def listed(names: Sequence[str]) -> str:
    shown = [repr(name) for name in dict.fromkeys(names)]
    if len(shown) > MAX_NAMED:
        shown[MAX_NAMED - 1 :] = [f"{len(shown) - MAX_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def second_tries(plans: Sequence[Node]) -> list[str]:
    """What the figures take for granted of retries and fallbacks."""
    tries = [each for plan in plans for each in tries_after_failure(plan)]
    known, unknown = ([step.name for step, learned in tries if learned is it] for it in (True, False))
    if not any(step.again for plan in plans for step in steps_of(plan)) and not known:
        return [INDEPENDENCE]
    sentences = (
        [f"After a failure, the chance of {listed(known)} is as in the task's later attempts."]
        if known
        else []
    )
    if unknown:
        sentences.append(
            f"For want of such attempts, or given a `p`, tries of {listed(unknown)} are taken as "
            "independent, so a common cause of failure would lower the figure."
        )
    return [*sentences, "Advice takes tries as independent where no later attempt tells of them."]


def allowed(analysis: Json) -> str:
    allowance, steps = analysis["allowance"], analysis["fragility"]["sequential"]["required_steps"]
    most = "any number of" if allowance["max_steps"] is None else f"{allowance['max_steps']:,}"
    has, needs = allowance["step_success"], allowance["step_success_needed"]
    return (
        f"At {chance(has, needs)} a step, the budget allows {most} "
        f"step{'' if most == '1' else 's'}. The plan requires {steps:,}"
        + (f", at {chance(needs, has)} each to be within it." if steps else ".")
    )


def lost(loss: Json) -> str:
    sometimes = "" if loss["chance"] > 0.9995 else f" in {chance(loss['chance'])} of runs"
    return (
        f"{loss['step']!r} does not pass on {loss['constraint']!r}, so it is missing for "
        f"{listed(loss['needed_by'])}{sometimes}."
    )


def labels(steps: Sequence[Step]) -> dict[Step, str]:
    """Names that tell the uses of one tool apart."""
    uses, seen = Counter(step.name for step in steps), Counter[str]()
    found = {}
    for step in steps:
        seen[step.name] += 1
        found[step] = repr(step.name) + (f" (use {seen[step.name]})" if uses[step.name] > 1 else "")
    return found


def described(change: Change, covered: Sequence[Node], names: Sequence[str]) -> str:
    """`names` are the covered steps, as they should be shown."""
    what = (
        " and ".join(names) if len(names) <= 2 else f"the {len(names)} steps from {names[0]} to {names[-1]}"
    )
    more = " more" if change.kind == "retry" and covered[0].retries else ""
    retries = f"{change.retries}{more} {'retry' if change.retries == 1 else 'retries'}"
    if change.stand_in is not None:
        stand_in = " then ".join(repr(step.name) for step in steps_of(change.stand_in))
        return f"When {what} fails, fall back on {stand_in}, which the task has seen work in its place."
    return {
        "retry": f"Give {'' if covered[0].kind == 'step' else 'the checkpoint round '}{what} {retries}.",
        "checkpoint": f"Put a checkpoint with {retries} round {what}.",
        "redundancy": f"Run {what} twice side by side, and take the first that works.",
        "optional": f"Make {what} optional.",
        "drop": f"Drop {what}.",
        "merge": f"Merge {what} into one call.",
        "parallel": f"Run {what} side by side.",
    }[change.kind]


def caveat(change: Change, doubt: Doubt | None, names: Sequence[str]) -> str | None:
    if doubt == "fail_together":
        return "In this task's runs a second try fails more often than this reckons, so expect less."
    needed = " List it as expendable if the job can do without." if doubt == "gives_up" else ""
    return {
        "drop": f"The work of {listed(names)} is never done.{needed}",
        "optional": f"When {listed(names)} fails, the run goes on without its work.{needed}",
        "fallback": "Only its place in past runs says that it does the same job.",
        "merge": "It needs a tool that does both, and is as reliable as the weaker of the two.",
        "parallel": "Only if the second needs nothing from the first. It saves time, not failures.",
    }.get(change.kind)
