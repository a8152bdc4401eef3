"""From a task's outcomes to the report. It is slow, so it runs in a process of its own."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields

from trodden.domain.fields import Json
from trodden.domain.path_text import doubt_about
from trodden.domain.reading import run_of
from trodden.domain.settings import Settings
from trodden.evaluation import verdicts
from trodden.evaluation.schemas import DEFAULT_PATHS, UNIFORM, EvaluationRequest
from trodden_learners.core.intervals import Estimate
from trodden_learners.evaluation import policies
from trodden_learners.evaluation.estimators import Assessment, judge
from trodden_learners.evaluation.logbook import Logbook, Logged
from trodden_learners.evaluation.outcome_model import OutcomeModel
from trodden_learners.evaluation.replay import Replay, ReplayedLearner, Setup
from trodden_learners.registry import LEARNERS

COUNTS = ("skipped", "unscored", "later_attempts", "locked")


def evaluate(
    outcomes: Iterable[Json],
    settings: Settings,
    request: EvaluationRequest,
    progress: Callable[[float], None],
) -> Json:
    """`outcomes` are in log order. `progress` is told the share of the learners' replay that is done."""
    log, counts = _read(outcomes)
    book = Logbook(log, settings.cost_weight, settings.latency_weight)
    model = OutcomeModel(book)
    times_run = Counter(item.run.path for item in log if item.run.is_fresh)
    most_run = [path for path, _ in times_run.most_common(DEFAULT_PATHS)]
    learners, paths = list(dict.fromkeys(request.learners or ())), list(map(tuple, request.paths or ()))
    if request.learners is None and request.paths is None:
        learners, paths = [*LEARNERS, UNIFORM], most_run
    of_jobs = settings.attempts > 1 or counts["later_attempts"] > 0

    def item(verdict: Assessment, is_path: bool) -> Json:
        words = verdicts.in_words(book, verdict, settings, of_jobs)
        return _figures(book, verdict) | {"verdict": words, "remedy": verdicts.remedy(book, verdict, is_path)}

    replay, names = Replay(book, model.paths, _setup(settings)), [n for n in learners if n != UNIFORM]
    replayed = [ReplayedLearner(replay, name, settings.params_for(name).model_dump()) for name in names]
    plays = dict(zip(names, replay.play(replayed, progress), strict=True))
    if UNIFORM in learners:
        plays[UNIFORM] = policies.uniform(book, model.paths, settings.declared)
    items = [{"learner": name} | item(judge(book, model, plays[name]), False) for name in learners]

    # The most run paths compete for hindsight even where they were not asked about.
    judged = {
        path: judge(book, model, policies.fixed_path(book, model.paths, path))
        for path in dict.fromkeys([*paths, *most_run] if paths else ())
    }
    standings = {
        p: verdicts.standing(each, settings.goal, of_jobs) for p, each in judged.items() if each.best
    }
    best = max(standings, key=standings.__getitem__, default=None) if len(times_run) > 1 else None
    known = {step for path in {each.run.path for each in log} for step in path}
    known.update(settings.declared.steps if settings.declared else ())
    for path in dict.fromkeys(paths):
        items.append({"path": list(path), "times_run": times_run[path], "hindsight": path == best})
        items[-1] |= item(judged[path], True)
        if doubt := doubt_about(path, known):
            items[-1] |= {"verdict": f"{verdicts.THIN}: {doubt}", "remedy": None}
    progress(1.0)
    return {
        "items": items,
        "logged": _logged(book),
        "runs": len(book),
        **{count: counts[count] for count in COUNTS},
        "warnings": _warnings(counts, items, settings, replay),
    }


def _setup(settings: Settings) -> Setup:
    return Setup(**{field.name: getattr(settings, field.name) for field in fields(Setup)})


def _read(outcomes: Iterable[Json]) -> tuple[list[Logged], Counter[str]]:
    """Outcomes with no probability are not scored, but replayed learners do learn from them."""
    log = []
    counts: Counter[str] = Counter()
    for outcome in outcomes:
        run, probability, mode = run_of(outcome), outcome.get("probability"), outcome.get("mode")
        # Otherwise a baseline's probability is over both arms, and it weighs as any decision does.
        shadowed = mode == "baseline" and outcome.get("baseline_trial", {}).get("share", 1) == 1
        if probability is None:
            counts["skipped"] += 1
        elif run is None or not run.is_fresh:
            counts["unscored"] += 1
        else:
            counts["narrowed"] += "narrowed" in outcome
            counts["locked"] += mode == "locked"
            counts["shadowed"] += shadowed
        if run is not None:
            log.append(Logged(run, probability, mode == "locked" or shadowed, mode is not None))
            if run.tried:
                counts.update(later_attempts=1, rescued=run.success)
    return log, counts


def _logged(book: Logbook) -> Json | None:
    if not len(book):
        return None
    value, success, cost = (book.floors + book.spans * book.scaled.mean(axis=0)).tolist()
    return {"value": value, "success": success, "cost": cost if book.has_costs else None}


def _figures(book: Logbook, verdict: Assessment) -> Json:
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
        **{estimator: shown(getattr(verdict, estimator)) for estimator in ("ips", "snips", "dr")},
        "weights": verdict.weights._asdict(),
    }


def _warnings(counts: Counter[str], items: list[Json], settings: Settings, replay: Replay) -> list[str]:
    warnings = []
    if skipped := counts["skipped"]:
        warnings.append(f"Outcomes with no probability are left out of the estimates: {skipped:,}.")
    if locked := counts["locked"]:
        warnings.append(
            f"Runs under a lock tell nothing about other paths, and count only for their own: {locked:,}."
        )
    if shadowed := counts["shadowed"]:
        warnings.append(
            f"Runs in a shadow all took the baseline, and count only for its own path: {shadowed:,}."
        )
    if later := counts["later_attempts"]:
        warnings.append(
            f"Only first attempts are scored. Later ones are not in the gain: {later:,}, which rescued "
            f"{counts['rescued']:,} jobs. A `baseline` compares whole jobs."
        )
    if settings.goal:
        warnings.append(
            "`value` does not reflect the task's goal, so go by success and cost. Latency is not judged."
        )
    if 0 < replay.length < len(replay.book.log):
        warnings.append(
            f"Learners are replayed on the latest {replay.length:,} outcomes, from counts of the rest. "
            "Name fewer learners to replay more."
        )
    if narrowed := counts["narrowed"]:
        warnings.append(
            f"Runs whose choice was limited by `candidates`, `avoid` or a block: {narrowed:,}. "
            "Learners are replayed without those limits."
        )
    if any(item["method"] == "model" for item in items):
        warnings.append(
            "Estimates by `model` fill in the runs in which the log gave a choice little or no chance. "
            "They take it to have gone there much as it did when it was run."
        )
    return warnings
