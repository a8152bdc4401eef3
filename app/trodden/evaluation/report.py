"""From a task's outcomes to the report. It is slow, so it runs in a process of its own."""

from collections import Counter
from collections.abc import Callable, Iterable

from trodden.domain.fields import Json
from trodden.domain.reading import run_of
from trodden.domain.settings import Settings
from trodden.evaluation.schemas import UNIFORM, EvaluationRequest
from trodden_learners.core.intervals import Estimate
from trodden_learners.evaluation import policies
from trodden_learners.evaluation.estimators import MIN_ROWS, Assessment, judge
from trodden_learners.evaluation.logbook import Logbook, Logged
from trodden_learners.evaluation.outcome_model import OutcomeModel
from trodden_learners.registry import LEARNERS

DEFAULT_PATHS = 10
THIN = "Not enough evidence"


def evaluate(
    outcomes: Iterable[Json],
    settings: Settings,
    request: EvaluationRequest,
    progress: Callable[[float], None],
) -> Json:
    """`outcomes` are in log order. `progress` is told the share that is done."""
    log, counts = _read(outcomes)
    book = Logbook(log, settings.cost_weight, settings.latency_weight)
    model = OutcomeModel(book)
    learners, paths = request.learners or [], [tuple(path) for path in request.paths or ()]
    if request.learners is None and request.paths is None:
        learners = list(LEARNERS)
        paths = [path for path, _ in Counter(item.run.path for item in log).most_common(DEFAULT_PATHS)]
    setup = policies.Setup(
        settings.declared,
        settings.compose,
        settings.k_window,
        settings.learning_weight,
        settings.fragility_budget,
    )
    replayed, to_replay = 0, len(log) * len(set(learners) - {UNIFORM})

    def advance(runs: int) -> None:
        nonlocal replayed
        replayed += runs
        progress(replayed / max(to_replay, 1))

    items = []
    for name in dict.fromkeys(learners):
        if name == UNIFORM:
            play = policies.uniform(book, model.paths, settings.declared)
        else:
            params = settings.params_for(name).model_dump()
            play = policies.ReplayedLearner(book, model.paths, name, params, setup).play(advance)
        items.append({"learner": name} | _item(book, judge(book, model, play)))
    for path in dict.fromkeys(paths):
        verdict = judge(book, model, policies.fixed_path(book, model.paths, path))
        items.append({"path": list(path)} | _item(book, verdict))
    counts["locked"] = int(book.locked.sum())
    return {
        "items": items,
        "logged": _logged(book),
        "runs": len(book),
        **{count: counts[count] for count in ("skipped", "unscored", "locked")},
        "warnings": _warnings(counts, items),
    }


def _read(outcomes: Iterable[Json]) -> tuple[list[Logged], Counter[str]]:
    """Outcomes with no probability are not scored, but replayed learners do learn from them."""
    log = []
    counts: Counter[str] = Counter()
    for outcome in outcomes:
        run, probability = run_of(outcome), outcome.get("probability")
        if probability is None:
            counts["skipped"] += 1
        elif run is None or not run.is_fresh:
            counts["unscored"] += 1
        else:
            counts["narrowed"] += "narrowed" in outcome
        if run is not None:
            log.append(Logged(run, probability, outcome.get("mode") == "locked", "mode" in outcome))
    return log, counts


def _logged(book: Logbook) -> Json | None:
    if not len(book):
        return None
    value, success, cost = (book.floors + book.spans * book.scaled.mean(axis=0)).tolist()
    return {"value": value, "success": success, "cost": cost if book.has_costs else None}


def _item(book: Logbook, verdict: Assessment) -> Json:
    best = verdict.best or {}

    def shown(estimates: dict[str, Estimate] | None, measure: str = "value") -> Json | None:
        return estimates[measure]._asdict() if estimates else None

    def gain(measure: str, sign: int = 1) -> Json:
        mean, *ends = (sign * verdict.runs * (verdict.logged[measure] - bound) for bound in best[measure])
        return {"mean": mean, "low": min(ends), "high": max(ends)}

    gains = None
    if best:
        saved = gain("cost", -1) if book.has_costs else None
        gains = {"value": gain("value"), "successes": gain("success"), "cost_saved": saved}
    return {
        "value": shown(best),
        "success": shown(best, "success"),
        "cost": shown(best, "cost") if book.has_costs else None,
        "gain": gains,
        "method": verdict.method,
        "effective_runs": verdict.effective_runs,
        "runs": verdict.runs,
        "verdict": _in_words(book, verdict),
        **{estimator: shown(getattr(verdict, estimator)) for estimator in ("ips", "snips", "dr")},
        "weights": verdict.weights._asdict(),
    }


def _in_words(book: Logbook, verdict: Assessment) -> str:
    if verdict.best is not None:
        logged, (_, low, high) = verdict.logged["value"], verdict.best["value"]
        if low <= logged <= high:
            return "The evidence cannot tell it from the logged runs."
        return f"It would have done {'better' if logged < low else 'worse'} than the logged runs."
    if not len(book):
        return f"{THIN}: no whole run has a probability. Report outcomes with their `decision_id`."
    if not verdict.runs and book.locked.all():
        return f"{THIN}: every run was under a lock, which tells nothing about other choices."
    if verdict.runs < MIN_ROWS:
        return f"{THIN}: it takes {MIN_ROWS} runs with a probability, and there are {verdict.runs}."
    if not verdict.effective_runs:
        return f"{THIN}: the log never did what this would have done."
    if verdict.effective_runs >= MIN_ROWS:
        return f"{THIN}: in most runs, the log gave no chance to what this would have done."
    return f"{THIN}: the log is worth {verdict.effective_runs:.1f} runs of this."


def _warnings(counts: Counter[str], items: list[Json]) -> list[str]:
    warnings = []
    if skipped := counts["skipped"]:
        warnings.append(f"Outcomes with no probability are left out of the estimates: {skipped:,}.")
    if locked := counts["locked"]:
        warnings.append(
            f"Runs under a lock tell nothing about other paths, and count only for their own: {locked:,}."
        )
    if narrowed := counts["narrowed"]:
        warnings.append(
            f"Runs whose choice was limited by `candidates`, `avoid` or a block: {narrowed:,}. "
            "Learners are replayed without those limits."
        )
    if any(item["method"] == "model" for item in items):
        warnings.append(
            "Estimates by `model` are for choices that the log seldom made. "
            "They take those to have gone on much as they did when they were run."
        )
    return warnings
