"""Giving a recommendation. For a task in memory, this waits for nothing."""

import random
import time

import orjson

from trodden.domain.decision import Decision
from trodden.domain.errors import unknown_task
from trodden.domain.fields import Json
from trodden.recommend.eligibility import Bounds
from trodden.recommend.explanation import explain
from trodden.recommend.health import resting
from trodden.recommend.odds import Situation, learned_odds, locked_odds
from trodden.recommend.schemas import Ask
from trodden.runtime.linked_tasks import hear_all
from trodden.server.service import Service
from trodden.state.task_state import TaskState
from trodden_learners.auto import Auto
from trodden_learners.core.learner import draw

# Stands for a task that is only asked about, with `candidates`, and not stored.
UNSTORED = 0
DATABASE_AWAY = "The database is away, so this may not reflect the latest outcomes, locks and blocks."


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
        memory.note_decision(path)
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
    learner = heard = None
    if lock is None or lock.k < 1:
        learner = memory.bench.ready(name) or await memory.bench.learner(name)
        if memory.settings.links and name == Auto.name:
            heard = (await hear_all(service, memory)).version
            # A correction may have replaced the learner while neighbours were loaded.
            learner = memory.bench.seats[name].learner if name in memory.bench.seats else learner
        # A lock may have come while the learner was being built.
        lock = memory.watch.lock(now := time.time())
    blocked = service.common.blocks.steps(now)
    candidates = None if ask.candidates is None else tuple(map(tuple, ask.candidates))
    bounds = Bounds(
        tuple(ask.done or ()),
        blocked.union(ask.avoid) if ask.avoid else blocked,
        blocked,
        candidates,
        resting(memory),
    )
    if lock is not None and lock.k == 1:
        return Situation(memory, name, bounds, lock, locked_odds(lock, bounds))
    assert learner is not None
    context, user = (ask.context or {}, ask.user) if learner.personal else ({}, None)
    # Some learners weigh runs by their age, so odds are kept for a second at most.
    key = (name, memory.bench.version, heard, int(now), lock is None, bounds, orjson.dumps(context), user)
    odds = memory.large_derived(key, lambda: learned_odds(memory, learner, bounds, lock, context, user, now))
    return Situation(memory, name, bounds, lock, odds)


async def _load(service: Service, ask: Ask) -> TaskState:
    memory = await service.shelf.find(ask.task)
    if memory is None and ask.candidates is None:
        raise unknown_task(ask.task)
    return memory or TaskState(UNSTORED, ask.task)
