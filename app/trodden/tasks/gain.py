"""A task's gain over its baseline, as the API, the command and the pages tell it."""

from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.times import iso
from trodden.state.adherence import LEAST, UNASKED
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate
from trodden_learners.models.gain import BASELINE, COST, LEARNED, SECONDS, SUCCESSES

SHADOW = (
    "Every job gets the baseline, so Trodden's own choices are never run. A shadow shows how often they "
    "differ, and cannot know whether they would do better. To find out, set the baseline's share under 100%."
)
WORDS = {
    "better": "Trodden does better than the baseline.",
    "worse": "Trodden does worse than the baseline.",
    "undecided": "The jobs so far do not show which does better.",
    "shadow": SHADOW,
}
# From this share of the jobs, those that took another path blur the comparison.
MANY_IGNORED = 0.1


def gain_view(state: TaskState) -> Json:
    gain = state.gain
    if gain.baseline is None:
        detail = f"task: {state.name!r} has no baseline to gain over. Set `baseline` to what you did before."
        raise Problem(404, "no-baseline", detail)
    trial, comparison, (success, cost, seconds) = gain.trial, gain.trial.comparison, gain.changes
    arms = {"baseline": BASELINE, "learned": LEARNED}

    def scaled(jobs: float) -> Json:
        times = {"success": (success, jobs), "cost": (cost, jobs), "latency_ms": (seconds, 1000 * jobs)}
        return {name: _times(change, factor) for name, (change, factor) in times.items()}

    return {
        "task": state.name,
        "jobs": {name: comparison.jobs(arm) for name, arm in arms.items()},
        **scaled(1),
        "verdict": gain.verdict,
        "why": WORDS[gain.verdict],
        "total": scaled(comparison.weight(LEARNED)),
        "arms": {
            name: _figures(*(comparison.level(arm, column) for column in (SUCCESSES, COST, SECONDS)))
            for name, arm in arms.items()
        },
        "share": gain.share,
        "shadow": {"jobs": trial.shadowed, "agreed": trial.agreed}
        if gain.is_shadow or trial.shadowed
        else None,
        "history": [
            {"jobs": jobs, "at": iso(at), **_figures(*totals)} for jobs, at, *totals in comparison.history()
        ],
        "warnings": _warnings(state),
    }


def _times(change: Estimate | None, factor: float) -> Json | None:
    return None if change is None else {end: value * factor + 0.0 for end, value in change._asdict().items()}


def _figures(success: float | None, cost: float | None, seconds: float | None) -> Json:
    return {"success": success, "cost": cost, "latency_ms": None if seconds is None else 1000 * seconds}


def _warnings(state: TaskState) -> list[str]:
    gain, warnings = state.gain, []
    ignored, jobs = gain.trial.ignored, sum(map(gain.trial.comparison.jobs, (BASELINE, LEARNED)))
    if ignored >= max(LEAST, MANY_IGNORED * jobs):
        warnings.append(
            f"{ignored:,} of {jobs:,} jobs took another path than the one recommended. "
            "They count in their own arm, so the arms look more alike than they are."
        )
    else:
        warnings += state.adherence.warnings
    if many := state.adherence.mostly(UNASKED):
        warnings.append(f"{many} have no `decision_id`, and so are in neither arm.")
    if (
        gain.baseline
        and len(gain.baseline.paths) > 1 == state.settings.attempts
        and not state.evidence.by_attempt
    ):
        warnings.append("`attempts` is 1, so only the baseline's first path is tried.")
    if not gain.share:
        warnings.append("The baseline's share is 0, so new jobs add nothing to the comparison.")
    return warnings
