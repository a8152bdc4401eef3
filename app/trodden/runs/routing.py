"""Choosing where a run goes next. The learner chooses; this only says among which paths."""

import time
from collections.abc import Collection, Sequence
from itertools import takewhile

import numpy as np

from trodden.domain import limits
from trodden.domain.ask import Ask
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.outcome import FailedAttempt
from trodden.recommend.recommender import Recommender
from trodden.runs import attempts
from trodden.runs.state import Attempt, GuidedRun
from trodden.runtime.held_task import HeldTask
from trodden.state.task_state import TaskState
from trodden_learners.core.run import Path
from trodden_learners.models.families import FamilyParams, edit_distances
from trodden_learners.policy.eligibility import Constraints
from trodden_learners.registry import LEARNERS

# Paths within this edit distance, as a share of their length, are one family.
FAMILY_REACH = FamilyParams().reach
SAMPLED_PATHS = 100
CIRCLING = "The run is going round in circles"


class Router:
    def __init__(
        self, recommender: Recommender, task: HeldTask, blocked: frozenset[str], run: GuidedRun
    ) -> None:
        self._recommender, self._task, self._blocked, self._run = recommender, task, blocked, run
        self._route = run.state.route
        lock = task.state.watch.lock(time.time())
        self._locked = lock.path if lock is not None and lock.k == 1 else None
        settings = task.state.settings
        # One is the default, and a run is there to go on after a failure.
        self._most_attempts = settings.attempts if settings.attempts > 1 else None
        # Other learners, and locks, give up once everything has failed. But the agent may have mended it.
        self._learner_retries = (
            self._locked is None and LEARNERS[run.brief.learner or settings.learner].plans_jobs
        )
        self._told_to_give_up = False
        # Where nothing says that a try costs anything, a run has all of its `max_tries`.
        self._may_give_up = self._most_attempts is not None or task.state.allowed.record.evidence.charges

    async def begin(self) -> None:
        """Raises where a recommendation would. A first attempt is made whatever its chance."""
        decision = await self._recommender.recommend(self._ask([]))
        self._take(decision, "A first attempt is always made." if decision["give_up"] else decision["why"])

    async def take_over(self) -> None:
        """From advice, once the task has set its paths. The steps before the first failure may be kept."""
        state, route = self._run.state, self._route
        worked = [step["name"] for step in takewhile(lambda step: step["success"], state.attempt.steps)]
        route.advised, route.gave_up, route.path, route.position = False, False, worked, len(worked)
        if not await self._go_back(self._spent(), "The task has set its paths, so the run takes this one."):
            self._stop("The task has set its paths, and none of them is left.")

    async def turn_to(self, step: str) -> bool:
        """Follows an agent that ran another step than the one named, if an allowed path goes that way."""
        done = [*self._route.done, step]
        path = await self._likeliest(done, self._route.failures.keys() - {step}) or await self._likeliest(
            done
        )
        if path is not None:
            self._route.path, self._route.dead_end = list(path), False
        return path is not None

    async def keep_to_rules(self) -> None:
        """A lock, a block or a declaration that came meanwhile holds for the rest of the run."""
        route = self._route
        if route.complete:
            return
        if route.dead_end:
            cause = "A way on has opened"
        elif blocked := sorted(self._blocked.intersection(route.rest)):
            cause = f"{blocked[0]} is blocked"
        elif self._locked not in (None, tuple(route.path)):
            cause = "The task has been locked"
        elif self._locked is None and not await self._task.read(self._is_declared):
            cause = "The path is no longer declared"
        else:
            return
        for avoid in self._avoidances():
            if (path := await self._likeliest(route.done, avoid)) is not None:
                route.path, route.dead_end, route.why = (
                    list(path),
                    False,
                    f"{cause}, so the run goes on by this path.",
                )
                return
        if not route.dead_end and not await self._go_back(
            self._spent(), f"{cause}, so the run goes back for this path."
        ):
            self._stop(f"{cause}, and no allowed path is left.")

    async def after_failure(self, step: str, stuck: bool) -> None:
        """Starts a new attempt: round the step, or through it again, or back from it. Or stops."""
        self._route.note(step, success=False)
        if self._most_attempts is not None and len(self._run.state.tried) >= self._most_attempts:
            self._stop(f"{step} has failed, and the task's `attempts` is {self._most_attempts}.")
        else:
            await self._go_on(step, stuck)

    async def _go_on(self, step: str, stuck: bool) -> None:
        route = self._route
        tries, failed, spent = route.failures[step], set(route.failures), self._spent()
        if stuck and (await self._leave(failed) or await self._leave(spent | {step})):
            return
        afresh = f"{step} failed, and another way is more likely to work."
        if await self._is_poor_onward(spent) and await self._try(self._ask([], spent), afresh):
            return
        for avoid in [spent] if self._learner_retries else self._avoidances():
            if await self._try(self._ask(route.done, avoid), f"{step} failed, so the run goes round it."):
                if step in route.rest:
                    hindrance = (
                        "the task is locked to this path" if self._locked else "nothing better leads on"
                    )
                    lead = CIRCLING if stuck else f"{step} failed"
                    route.why = (
                        f"{lead}, but {hindrance}. It has had {tries} of {self._run.brief.max_tries} tries."
                    )
                return
        back = f"{step} failed with no way round it, so the run goes back for this path."
        if await self._go_back(failed, back):
            return
        if self._told_to_give_up:
            if route.done and await self._try(self._ask([], spent), back):
                return
            if self._may_give_up:
                self._stop(f"{step} has failed, and no further attempt is worth its cost.")
            else:
                self._learner_retries = self._told_to_give_up = False
                await self._go_on(step, stuck)
        elif not await self._go_back(spent, back):
            hindrance = "the task is locked" if self._locked else "no other allowed path is left"
            self._stop(f"{step} has failed, it cannot be tried again, and {hindrance}.")

    async def _is_poor_onward(self, avoid: set[str]) -> bool:
        """Whether the best that begins with what is done is clearly worse than a fresh start."""
        if not (self._learner_retries and self._route.done):
            return False
        onward, afresh = await self._preview(self._route.done, avoid), await self._preview([], avoid)
        return bool(onward and afresh and afresh["job_success"]["mean"] > onward["job_success"]["high"])

    async def after_circling_aside(self, step: str) -> None:
        """No step of the path has failed, so it stays unless there is another without this step."""
        if not await self._leave(self._spent() | {step}) and not self._route.dead_end:
            self._route.why = f"{CIRCLING}, but no other path is allowed."
            await self.keep_to_rules()

    async def _leave(self, avoid: set[str]) -> bool:
        why = f"{CIRCLING}, so it leaves this path for another."
        return self._locked is None and await self._go_back(avoid, why, far=True)

    def _is_declared(self, state: TaskState) -> bool:
        declared = state.settings.declared
        return declared is None or tuple(self._route.path) in declared

    def _spent(self) -> set[str]:
        return {step for step, count in self._route.failures.items() if count >= self._run.brief.max_tries}

    def _avoidances(self) -> list[set[str]]:
        """From every failed step down to those out of tries, so the least tried gets its turn first."""
        failures, most = self._route.failures, self._run.brief.max_tries
        levels = sorted({min(count, most) for count in failures.values()} | {most})
        return [{step for step, count in failures.items() if count >= level} for level in levels]

    async def _go_back(self, avoid: set[str], why: str, far: bool = False) -> bool:
        """Takes the path that keeps the most of what is done. With `far`, one of another family if any is."""
        done, banned = self._route.done, avoid | self._blocked
        known = await self._task.read(lambda state: self._known_paths(state, banned))
        kept = {path: _shared(path, done) for path in known}
        paths = [path for path, count in kept.items() if banned.isdisjoint(path[count:])]
        if far and paths:
            current = tuple(self._route.path)
            distances = edit_distances([current], paths)[0]
            distant = [
                path for path, distance in zip(paths, distances, strict=True) if distance > FAMILY_REACH
            ]
            paths = distant or [path for path in paths if path != current]
        if not paths:
            return False
        most = max(kept[path] for path in paths)
        candidates = [list(path) for path in paths if kept[path] == most][: limits.CANDIDATES]
        return await self._try(self._ask(done[:most], avoid, candidates), why)

    def _known_paths(self, state: TaskState, banned: set[str]) -> list[Path]:
        """All that are allowed, or of a vast space a sample from the start and from where the run stands."""
        if self._locked is not None:
            return [self._locked]
        if (menu := state.allowed.space.menu) is not None:
            return list(menu.paths)
        paths: list[Path] = []
        random, done = np.random.default_rng(self._run.state.steps), self._route.done
        for count in {0, max(len(done) - 1, 0), len(done)}:
            space = state.allowed.eligible(Constraints(tuple(done[:count]), frozenset(banned)))
            if space.menu is not None:
                paths += space.menu.paths
            else:
                paths += [space.automaton.sample(random) for _ in range(SAMPLED_PATHS)]
        return paths

    def _ask(
        self, done: list[str], avoid: Collection[str] = (), candidates: list[list[str]] | None = None
    ) -> Ask:
        brief, tried, most = self._run.brief, self._run.state.tried, self._most_attempts
        if most is None or len(tried) >= most:
            # Only `max_tries` bounds the run, or the agent has gone on by itself. An attempt is left.
            tried = tried[1 - limits.ATTEMPTS :]
            most = min(len(tried) + brief.max_tries, limits.ATTEMPTS)
        return Ask.model_construct(
            task=brief.task,
            learner=brief.learner,
            user=brief.user,
            context=brief.context,
            done=done,
            avoid=sorted(avoid),
            candidates=candidates,
            tried=[FailedAttempt.model_construct(**attempt) for attempt in tried],
            attempts=most,
            job=self._run.job,
        )

    async def _likeliest(self, done: list[str], avoid: Collection[str] = ()) -> Path | None:
        """For a change of course within an attempt, which is no new decision."""
        answer = await self._preview(done, avoid)
        return None if answer is None else tuple(answer["path"])

    async def _preview(self, done: list[str], avoid: Collection[str]) -> Json | None:
        try:
            return await self._recommender.dry_run(self._ask(done, avoid))
        except Problem as problem:
            if problem.status != 409:
                raise
            return None

    async def _try(self, ask: Ask, why: str) -> bool:
        try:
            decision = await self._recommender.recommend(ask)
        except Problem as problem:
            if problem.status != 409:
                raise
            return False
        if decision["give_up"] and ask.tried and self._learner_retries:
            self._told_to_give_up = True
            return False
        self._take(decision, why)
        return True

    def _take(self, decision: Json, why: str) -> None:
        """The finished steps that its path begins with are not run again."""
        # Only a change of rules leaves an attempt open here, and that is not its path's fault.
        attempts.cancel(self._run)
        route, path = self._route, list(decision["path"])
        route.position = _shared(path, route.done)
        route.path, route.dead_end, route.why = path, False, why
        self._run.state.attempt = Attempt(decision_id=decision["decision_id"], carried=route.done)

    def _stop(self, why: str) -> None:
        attempts.cancel(self._run)
        route = self._route
        route.path, route.unreached, route.dead_end, route.why = route.done, route.rest, True, why


def _shared(path: Sequence[str], done: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(path, done, strict=False)))
