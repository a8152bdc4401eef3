"""The part of an answer that follows from its path: the evidence, the reason and the warnings."""

from typing import NamedTuple

from trodden.domain.fields import Json
from trodden.recommend.fallbacks import fallbacks
from trodden.recommend.health import slump, too_fragile
from trodden.recommend.odds import Odds, Situation
from trodden.state.task_state import TaskState
from trodden.tasks.views import band_under
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path
from trodden_learners.core.traffic import SLUMP_RUNS
from trodden_learners.models.step_model import success_estimate

ALL_FAILING = "The task is degraded: even its best path fails more often than it works."


class Facts(NamedTuple):
    """What the counts say of a path, whatever the context."""

    success: Json
    runs: int
    record: str
    slumped: bool


def explain(situation: Situation, path: Path) -> Json:
    memory, learner, bounds, lock, odds = situation
    answer, done = odds.answer, len(bounds.done)
    facts, k = _facts(memory, path, done), memory.habit.k(path)
    success, warnings = facts.success, list(odds.warnings)
    if lock is not None and path == odds.held:
        reason = "the task is locked to it" if lock.k == 1 else f"it is pinned at {lock.k * 100:.6g}% of runs"
        if degraded := memory.derived("degraded", lambda: memory.watch.degraded(memory.habit)):
            warnings.append(f"The {lock.mode} path is degraded: it does clearly worse than it did.")
        if too_fragile(memory, path, done):
            warnings.append(f"The {lock.mode} path is over the fragility budget.")
        elif not degraded and success["high"] < 0.5:
            warnings.append(f"The {lock.mode} path fails more often than it works.")
    else:
        assert answer is not None
        position = answer.menu.index[path]
        reason = answer.reason(position)
        if odds.held is not None:
            left = f"the pin leaves {(1 - odds.share) * 100:.6g}% of runs to other paths"
            reason = left if len(answer.menu) == 1 else f"{left}, and of those {reason}"
        if facts.slumped:
            warnings.append("This path's latest runs are much worse than its earlier ones.")
        # Counts say how a path has done overall. A learner may know how it does in this situation.
        if odds.personal and answer.estimate is not None and (not done or done < len(path)):
            success = answer.estimate(position)._asdict()
        doubtful = success["high"] < 0.5 or memory.derived("failing", lambda: _failing_lately(memory))
        if degraded := doubtful and _best_chance(memory, odds, done) < 0.5:
            warnings.append(ALL_FAILING)
    others = [] if answer is None or odds.space is None else fallbacks(memory, answer, odds.space, path, done)
    if not others and odds.held not in (None, path):
        others = [odds.held or ()]
    return {
        "learner": learner,
        "mode": odds.mode,
        "k": k,
        "band": band_under(lock, path, k, memory.evidence.total.runs),
        "success": success,
        "runs": facts.runs,
        "fallbacks": [{"path": other, "success": _facts(memory, other, done).success} for other in others],
        "why": f"Chosen because {reason}; {facts.record}.",
        "degraded": degraded,
        "warnings": warnings,
    }


def _facts(memory: TaskState, path: Path, done: int) -> Facts:
    def gather() -> Facts:
        runs, successes, _ = map(int, memory.evidence.record(path, done))
        subject = "the rest of it" if done else "it"
        if done and done == len(path):
            record = "all of its steps are already done"
        elif runs:
            record = f"{subject} has worked in {successes:,} of {runs:,} {'run' if runs == 1 else 'runs'}"
        else:
            record = f"{subject} has not been run yet"
        if latest := None if done else slump(memory, path):
            record += f", but in {latest[0]} of its last {latest[1]}"
        success = wilson(*latest) if latest else success_estimate(memory.evidence, path, done)
        return Facts(success._asdict(), runs, record, latest is not None)

    return memory.derived((path, done), gather)


def _failing_lately(memory: TaskState) -> bool:
    """A good past would hide from the counts that everything fails now."""
    latest = memory.habit.successes[-SLUMP_RUNS:]
    return wilson(sum(latest), len(latest)).high < 0.5


def _best_chance(memory: TaskState, odds: Odds, done: int) -> float:
    answer = odds.answer
    assert answer is not None
    best = int(answer.values.argmax())
    if answer.estimate is not None:
        chance = answer.estimate(best).mean
    else:
        chance = _facts(memory, answer.menu.paths[best], done).success["mean"]
    return chance if odds.held is None else max(chance, _facts(memory, odds.held, done).success["mean"])
