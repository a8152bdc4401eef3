"""Giving a recommendation. For a task in memory, this waits for no database."""

import random
import time
from collections.abc import Callable, Hashable
from typing import TypeVar

import orjson

from trodden.domain.ask import Ask
from trodden.domain.decision import Decision, Signer
from trodden.domain.errors import Problem, unknown_task
from trodden.domain.fields import Json
from trodden.domain.lock import Lock
from trodden.domain.reading import attempts_of
from trodden.domain.report import DECIDED_AT
from trodden.recommend import arms
from trodden.recommend.explanation import Weighed
from trodden.recommend.pending import note_given, waiting_paths
from trodden.recommend.suppression import suppressed_paths
from trodden.runtime.global_state import GlobalState
from trodden.runtime.held_task import HeldTask
from trodden.runtime.linked_tasks import LinkedTasks, Ready
from trodden.runtime.metrics import Metrics
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import count_path
from trodden.storage.database import Database
from trodden.text.reader import TextReader
from trodden_learners.core.run import Path
from trodden_learners.features.text import TextFeatures, with_features
from trodden_learners.models.gain import Assignment
from trodden_learners.policy.decide import decide
from trodden_learners.policy.eligibility import Constraints, NoPath
from trodden_learners.policy.occasion import Occasion
from trodden_learners.policy.rollout import Rollout

Result = TypeVar("Result")

# Stands for a task that is only asked about, with `candidates`, and not stored.
UNSTORED = 0
MAX_GIVEN_PATHS = 200
DATABASE_AWAY = "The database is away, so this may not reflect the latest outcomes, locks and blocks."


class Recommender:
    def __init__(
        self,
        database: Database,
        tasks: TaskCache,
        linked: LinkedTasks,
        shared: GlobalState,
        suggestions: Suggestions,
        texts: TextReader,
        signer: Signer,
        metrics: Metrics,
    ) -> None:
        self._database, self._tasks, self._linked, self._shared = database, tasks, linked, shared
        self._suggestions, self._signer, self._metrics = suggestions, signer, metrics
        self._texts = texts

    async def recommend(self, ask: Ask) -> Json:
        features = await self._texts.features(ask.task, ask.text, ask.embedding)
        task = await self._task(ask)

        def draw(weighed: Weighed, assignment: Assignment | None) -> tuple[Path, float, Json, bool, Json]:
            whole, own = weighed.distribution, weighed.in_arm(assignment)
            path, probability = own.distribution.draw_in_arm(random.random)
            give_up = random.random() < own.distribution.give_up(path)
            if not give_up:
                count_path(task.given, path, 1, MAX_GIVEN_PATHS)
                if not (ask.tried or ask.done):
                    note_given(task, path)
            told, trial = own.explain(path, give_up), {}
            # Under a lock, or with nothing else to choose, there is only one arm.
            if assignment and whole.mode not in ("locked", "baseline"):
                probability, trial = whole.chance(path), arms.remember(task, ask, path, assignment)
                if task.state.gain.is_shadow and assignment.to_baseline:
                    other = whole.draw_in_arm(random.random)[0]
                    told, trial["agreed"] = told | {"would_choose": other}, other == path
            constraints = weighed.occasion.constraints
            return (
                path,
                probability,
                told,
                bool(constraints.avoid) or constraints.candidates is not None,
                trial,
            )

        drawn = await self._weigh(task, _seen(ask, features), ask, "recommend", draw)
        path, probability, told, narrowed, trial = drawn
        learner, mode, done = told["learner"], told["mode"], len(ask.done or ())
        asked = (done, ask.context or {}, ask.user)
        carried = ask.carried | {DECIDED_AT: time.time()} | ({"baseline_trial": trial} if trial else {})
        if features:
            words = {"text": ask.text} if ask.text and task.state.settings.keep_text else {}
            carried = carried | {"text_features": features} | words
        decision = Decision(ask.task, list(path), probability, *asked, learner, mode, narrowed, carried)
        if task.id != UNSTORED and not told["give_up"]:
            self._suggestions.note(task.id, path)
        self._metrics.note_decision(learner, mode)
        answer: Json = {"decision_id": self._signer.issue(decision), "task": ask.task, "path": path}
        answer |= {"probability": probability, **told}
        if self._database.away:
            answer["warnings"] = [*told["warnings"], DATABASE_AWAY]
        return answer

    async def dry_run(self, ask: Ask, explores: bool = True) -> Json:
        """The likeliest recommendation, with the `table` of all chances. Nothing is drawn or counted.

        It is of the learned arm, unless the request names a job that is in the baseline's.
        """

        def likeliest(whole: Weighed, assignment: Assignment | None) -> Json:
            weighed = whole.in_arm(assignment)
            table = weighed.distribution.table()
            told = weighed.explain(table[0][0], weighed.distribution.give_up(table[0][0]) > 0.5)
            return told | {"path": table[0][0], "table": table}

        seen = _seen(ask, await self._texts.features(ask.task, ask.text, ask.embedding))
        job = ask if ask.job else None
        return await self._weigh(await self._task(ask), seen, job, "dry run", likeliest, True, explores)

    async def insight(self, ask: Ask) -> Json:
        """What a learner has learned, of the paths that it would be asked about under no lock or pin."""
        ask = _seen(ask, await self._texts.features(ask.task, ask.text, ask.embedding))
        task = await self._tasks.get(ask.task)
        name = ask.learner or task.state.settings.learner

        def show(ready: Ready) -> Json:
            question = self.weigh(task, ask, ready, None).distribution.question
            assert question is not None
            return {"task": ask.task, "learner": name} | ready.learner.insight(question)

        return await self._linked.with_learner(task, name, ("insight", _size_class(ask)), show, once=True)

    async def _task(self, ask: Ask) -> HeldTask:
        task = await self._tasks.find(ask.task)
        if task is None and ask.candidates is None:
            raise unknown_task(ask.task)
        return task or self._tasks.blank(UNSTORED, ask.task)

    async def _weigh(
        self,
        task: HeldTask,
        ask: Ask,
        job: Ask | None,
        purpose: str,
        use: Callable[[Weighed, Assignment | None], Result],
        once: bool = False,
        explores: bool = True,
    ) -> Result:
        """`job` is the request as it was sent, if it is to be put in an arm."""
        watch, kind = task.state.watch, (purpose, _size_class(ask))

        def in_turn(ready: Ready | None, lock: Lock | None) -> Result:
            arm = None
            if job is not None and task.state.gain.baseline is not None:
                arm = arms.assign(task, job, self._constraints(task, ask))
            # A first attempt's chance is over both arms. By a later one, the arm is settled.
            is_settled = ask.tried or purpose != "recommend"
            share = 0.0 if arm is None else float(arm.to_baseline) if is_settled else arm.share
            return use(self.weigh(task, ask, ready, lock, explores, share), arm)

        if (lock := watch.lock(time.time())) is not None and lock.k == 1 and not task.state.settings.links:
            return await task.run(kind, lambda: in_turn(None, lock))
        # The lock is read again, since one may come while the learner is being built.
        return await self._linked.with_learner(
            task,
            ask.learner or task.state.settings.learner,
            kind,
            lambda ready: in_turn(ready, watch.lock(time.time())),
            once,
        )

    def _constraints(self, task: HeldTask, ask: Ask) -> Constraints:
        blocked = self._shared.blocks.steps_in(task.name)
        return Constraints(
            tuple(ask.done or ()),
            blocked.union(ask.avoid) if ask.avoid else blocked,
            blocked,
            None if ask.candidates is None else tuple(map(tuple, ask.candidates)),
            suppressed_paths(task),
        )

    def weigh(
        self,
        task: HeldTask,
        ask: Ask,
        ready: Ready | None,
        lock: Lock | None,
        explores: bool = True,
        share: float | None = None,
    ) -> Weighed:
        """In the task's turn. Only a full lock needs no learner. `share` is the baseline's, if it applies."""
        state, constraints, now = task.state, self._constraints(task, ask), time.time()
        baseline = state.gain.baseline
        rollout = Rollout(
            baseline.paths if baseline and share is not None else (),
            share or 0.0,
            state.settings.max_new_share,
            waiting_paths(task) if explores and not (ask.tried or ask.done) else frozenset(),
        )
        context, user = (ask.context or {}, ask.user) if ready and ready.learner.personal else ({}, None)
        job = attempts_of(ask.carried.get("tried", ())), ask.attempts or state.settings.attempts, explores
        name = ready.learner.name if ready else ask.learner or state.settings.learner

        def weigh() -> Weighed:
            occasion = Occasion(constraints, context, user, now, *job)
            try:
                distribution = decide(state.allowed, ready and ready.learner, occasion, lock, rollout)
            except NoPath as refusal:
                raise Problem(409, refusal.kind, str(refusal)) from None
            return Weighed(state, name, ready, occasion, lock, distribution)

        if ready is None:
            return weigh()
        # Some learners weigh runs by their age, so a distribution is kept for a second at most.
        key = (
            ready.version,
            int(now),
            lock and (lock.path, lock.k),
            constraints,
            orjson.dumps(context),
            user,
            job,
            rollout,
        )
        return task.decisions(key, weigh)


def _seen(ask: Ask, features: TextFeatures) -> Ask:
    """With the features of its text in its context, as learners see it."""
    return ask.model_copy(update={"context": with_features(ask.context or {}, features)}) if features else ask


def _size_class(ask: Ask) -> Hashable:
    """Narrowing a large space, or laying out a long list of candidates, can cost far more than an answer."""
    steps = sum(map(len, ask.candidates)) if ask.candidates else 0
    return (
        bool(ask.done or ask.avoid or ask.tried),
        ask.attempts,
        steps.bit_length(),
        len(ask.context or ()).bit_length(),
    )
