"""An estimate in words: what it shows, and what would settle it."""

from trodden.domain.settings import Settings
from trodden_learners.core.goal import Goal
from trodden_learners.evaluation.estimators import MIN_ROWS, Assessment
from trodden_learners.evaluation.logbook import MEASURES, Logbook

THIN = "Not enough evidence"
# An interval on success that is no wider than this has settled the matter, even if as a tie.
SETTLED_WIDTH = 0.1


def in_words(book: Logbook, verdict: Assessment, settings: Settings, of_jobs: bool) -> str:
    if verdict.best is None:
        return f"{THIN}: {_lack(book, verdict)}."
    it = "As a first attempt, it" if of_jobs else "It"
    if settings.goal is None:
        if side := _side(verdict, "value"):
            return f"{it} would have done {'better' if side > 0 else 'worse'} than the logged runs."
    else:
        # A goal trades success for cost, so neither alone makes a choice better.
        words = {
            "success": ("succeeded more often", "succeeded less often"),
            "cost": ("cost more", "cost less"),
        }
        told = [pair[side < 0] for measure, pair in words.items() if (side := _side(verdict, measure))]
        missed = _missed(verdict, settings.goal, of_jobs)
        if told or missed:
            clauses = [f"{' and '.join(told)} than the logged runs"] * bool(told)
            clauses += [f"missed the goal's `{missed}`"] * bool(missed)
            return f"{it} would have {', and '.join(clauses)}."
    return "The evidence cannot tell it from the logged runs."


def remedy(book: Logbook, verdict: Assessment, is_path: bool) -> str | None:
    if not len(book):
        return "Report outcomes with their `decision_id`, or import them with `probability`."
    if verdict.best is not None:
        _, low, high = verdict.best["success"]
        if high - low <= SETTLED_WIDTH or (verdict.method != "model" and _side(verdict, "value")):
            return None
    if is_path:
        return "Make it the task's `baseline`, so that a share of jobs runs it and the gain is measured."
    return "Give the task a `baseline` to have its gain measured, or pin a path to learn more of that one."


def standing(verdict: Assessment, goal: Goal | None, of_jobs: bool) -> tuple[float, ...]:
    """Orders the paths that have a verdict, the best last.

    It goes by the middle of each interval, which unlike the mean allows for a path having broken.
    """
    assert verdict.best is not None
    value, success, cost = (sum(verdict.best[measure][1:]) / 2 for measure in MEASURES)
    if goal is None:
        return (value,)
    over = max(cost - goal.max_cost, 0.0) if goal.max_cost else 0.0
    if goal.min_success and not of_jobs:
        return -over, min(success, goal.min_success), -cost, value
    return -over, value


def _side(verdict: Assessment, measure: str) -> int:
    """1 if it is clearly above the logged runs, −1 if clearly below, and otherwise 0."""
    assert verdict.best is not None
    logged, (_, low, high) = verdict.logged[measure], verdict.best[measure]
    return (logged < low) - (logged > high)


def _missed(verdict: Assessment, goal: Goal, of_jobs: bool) -> str | None:
    """Later attempts add to a job's cost, but may make up for a first attempt's failures."""
    assert verdict.best is not None
    if goal.max_cost and verdict.best["cost"].low > goal.max_cost:
        return "max_cost"
    if goal.min_success and not of_jobs and verdict.best["success"].high < goal.min_success:
        return "min_success"
    return None


def _lack(book: Logbook, verdict: Assessment) -> str:
    if not len(book):
        return "no whole run has a probability"
    if not verdict.runs and book.locked.all():
        return "every run was under a lock or in a shadow, which tells nothing about other choices"
    if verdict.runs < MIN_ROWS:
        return f"it takes {MIN_ROWS} runs with a probability, and there are {verdict.runs}"
    if not verdict.effective_runs:
        return "no run with a probability did this"
    if verdict.effective_runs >= MIN_ROWS:
        return "in most runs, the log gave no chance to what this would have done"
    return "too few runs with a probability did this"
