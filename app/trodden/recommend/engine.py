"""Giving a recommendation. For a task in memory, this waits for nothing."""

import random
import time
from typing import NamedTuple

import orjson

from trodden.kit.problems import unknown_task
from trodden.kit.schema import Json
from trodden.memory.task_memory import TaskMemory
from trodden.recommend.decisions import Decision
from trodden.recommend.eligibility import Bounds, too_fragile
from trodden.recommend.fallbacks import fallbacks
from trodden.recommend.odds import Odds, learned_odds, locked_odds
from trodden.recommend.schemas import Ask
from trodden.service import Service
from trodden.steering.watch import Lock
from trodden.tasks.views import band_under
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.learner import draw
from trodden_learners.core.run import Path
from trodden_learners.core.step_model import success_estimate

# Stands for a task that is only asked about, with `candidates`, and not stored.
UNSTORED = 0
DATABASE_AWAY = "The database is away, so this may not reflect the latest outcomes, locks and blocks."


class Situation(NamedTuple):
    memory: TaskMemory
    learner: str
    bounds: Bounds
    lock: Lock | None
    odds: Odds


async def recommend(service: Service, ask: Ask) -> Json:
    situation = await weigh(service, ask)
    memory, learner, bounds, _, odds = situation
    path, probability = odds.held, odds.share
    if odds.answer is not None and (path is None or random.random() >= odds.share):
        position = draw(odds.chances.cumsum(), random.random())
        path, probability = odds.answer.menu.paths[position], (1 - odds.share) * float(odds.chances[position])
    assert path is not None
    probability = min(probability, 1.0)
    narrowed = bool(bounds.avoid) or bounds.candidates is not None
    decision = Decision(
        ask.task,
        list(path),
        probability,
        len(bounds.done),
        ask.context or {},
        ask.user,
        learner,
        odds.mode,
        narrowed,
    )
    if memory.id != UNSTORED:
        service.suggestions.note(memory.id, path)
    service.metrics.note_decision(learner, odds.mode)
    told = odds.told.get(path)
    if told is None:
        told = odds.told[path] = explain(situation, path)
    answer: Json = {"decision_id": service.signer.issue(decision), "task": ask.task, "path": path}
    answer |= {"probability": probability, **told}
    if service.database_away:
        answer["warnings"] = [*told["warnings"], DATABASE_AWAY]
    return answer


async def weigh(service: Service, ask: Ask) -> Situation:
    """The odds for a request. Nothing is drawn or counted, so this also serves a dry run."""
    memory = service.shelf.held(ask.task) or await _load(service, ask)
    name = ask.learner or memory.settings.learner
    now = time.time()
    lock = memory.watch.lock(now)
    learner = None
    if lock is None or lock.k < 1:
        learner = memory.bench.ready(name) or await memory.bench.learner(name)
        # A lock may have come while the learner was being built.
        lock = memory.watch.lock(now := time.time())
    blocked = service.common.blocks.steps(now)
    candidates = None if ask.candidates is None else tuple(map(tuple, ask.candidates))
    bounds = Bounds(
        tuple(ask.done or ()), blocked.union(ask.avoid) if ask.avoid else blocked, blocked, candidates
    )
    if lock is not None and lock.k == 1:
        return Situation(memory, name, bounds, lock, locked_odds(lock, bounds))
    assert learner is not None
    context, user = (ask.context or {}, ask.user) if learner.personal else ({}, None)
    # Some learners weigh runs by their age, so odds are kept for a second at most.
    key = (name, memory.bench.version, int(now), lock is None, bounds, orjson.dumps(context), user)
    odds = memory.derived(key, lambda: learned_odds(memory, learner, bounds, lock, context, user, now))
    return Situation(memory, name, bounds, lock, odds)


async def _load(service: Service, ask: Ask) -> TaskMemory:
    memory = await service.shelf.find(ask.task)
    if memory is None and ask.candidates is None:
        raise unknown_task(ask.task)
    return memory or TaskMemory(UNSTORED, ask.task)


def explain(situation: Situation, path: Path) -> Json:
    """The part of an answer that follows from its path."""
    memory, learner, bounds, lock, odds = situation
    evidence, answer, done = memory.evidence, odds.answer, len(bounds.done)
    k = memory.habit.k(path)

    def estimate(of: Path) -> Estimate:
        # Counts say how a path has done overall. A learner may know how it does in this situation.
        if odds.personal and answer is not None and answer.estimate is not None and done < len(of):
            position = answer.menu.index.get(of)
            if position is not None:
                return answer.estimate(position)
        return success_estimate(evidence, of, done)

    success, warnings, degraded = estimate(path), list(odds.warnings), False
    if lock is not None and path == odds.held:
        reason = (
            "the task is locked to it" if lock.k == 1 else f"it is pinned at {lock.k:.0%} of recommendations"
        )
        if degraded := memory.derived("degraded", lambda: memory.watch.degraded(memory.habit)):
            warnings.append(f"The {lock.mode} path is degraded: it does clearly worse than it did.")
        if too_fragile(memory, path, done):
            warnings.append(f"The {lock.mode} path is over the fragility budget.")
    else:
        assert answer is not None
        reason = answer.reason(answer.menu.index[path])
        if degraded := success.high < 0.5 and all(estimate(p).mean < 0.5 for p in _best_path(odds)):
            warnings.append("The task is degraded: even its best path fails more often than it works.")
    others = [] if answer is None or odds.space is None else fallbacks(memory, answer, odds.space, path, done)
    runs, successes, _ = evidence.record(path, done)
    return {
        "learner": learner,
        "mode": odds.mode,
        "k": k,
        "band": band_under(lock, path, k, evidence.total.runs),
        "success": success._asdict(),
        "runs": int(runs),
        "fallbacks": [
            {"path": other, "success": success_estimate(evidence, other, done)._asdict()} for other in others
        ],
        "why": f"Chosen because {reason}; {_record(int(runs), int(successes), done, len(path))}.",
        "degraded": degraded,
        "warnings": warnings,
    }


def _best_path(odds: Odds) -> list[Path]:
    best = [] if odds.answer is None else [odds.answer.menu.paths[int(odds.answer.values.argmax())]]
    return best if odds.held is None else [*best, odds.held]


def _record(runs: int, successes: int, done: int, steps: int) -> str:
    if done and done == steps:
        return "all of its steps are already done"
    subject = "the rest of it" if done else "it"
    if not runs:
        return f"{subject} has not been run yet"
    return f"{subject} has worked in {successes:,} of {runs:,} {'run' if runs == 1 else 'runs'}"
