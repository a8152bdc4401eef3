"""Starting the model from the counts of runs that are too old to replay."""

import heapq

from trodden_learners.auto.layout import SHARED
from trodden_learners.auto.model import Model
from trodden_learners.auto.view import MEMORY
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.run import Path

MOST = 512
# Counts hide context and change, so none may weigh more than this many runs.
MOST_RUNS = 1000


def prime(model: Model, older: Evidence) -> None:
    total = older.total
    fade = min(MEMORY / max(total.runs, 1), 1)
    named = sum(sum(tally.stops.values()) for tally in older.paths.values())
    unnamed = max(total.runs - total.successes - named, 0)
    scale = min(100 / max(named + unnamed, 1), 1)
    model.named, model.unnamed = named * scale, unnamed * scale
    if abs(total.reward - total.successes) > 1e-6:
        model.graded = model.whole.for_rewards()
    for pair, step in heapq.nlargest(MOST, older.transitions.items(), key=lambda item: item[1].runs):
        # A run that failed without naming a step counts as having got past them all.
        runs = step.runs + step.unexplained
        if runs > 0:
            weight = min(runs * fade, MOST_RUNS)
            _, _, [(row, plain)], at = model.admit((), 0, False, [pair], {}, None)
            wins = weight * (1 - step.fatal / runs)
            model.risks.learn_counts(model.layout.shape, [SHARED, row], [plain], wins, weight, at)
    for path, _ in heapq.nlargest(MOST, older.paths.items(), key=lambda item: item[1].runs):
        _prime_path(model, older, path, fade)
    model.runs = model.reviewed = total.runs
    model.review()


def _prime_path(model: Model, older: Evidence, path: Path, fade: float) -> None:
    tally = older.paths[path]
    runs = tally.runs - sum(tally.stops.values())
    if runs <= 0:
        return
    weight = min(runs * fade, MOST_RUNS)
    rows, plain, _, at = model.admit(path, 0, True, [], {}, None)
    for view, wins in ((model.whole, tally.successes), (model.graded, tally.reward)):
        if view:
            rate = min(max(wins / runs, 0), 1)
            view.learn_counts(model.layout.shape, rows, plain, rate * weight, weight, at)
