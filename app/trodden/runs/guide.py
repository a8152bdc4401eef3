"""The calls that change a run: its start, a step, a milestone and its end."""

import asyncio
import contextlib
import os
import time
from dataclasses import asdict

from pydantic import BaseModel

from trodden.advice.adviser import Adviser
from trodden.domain import limits
from trodden.domain.decision import Signer
from trodden.domain.distil.cleaning import clip, one_line
from trodden.domain.distil.facts import Fact, distil
from trodden.domain.distil.masking import mask_credentials
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.times import iso
from trodden.outcomes.context_keys import ContextKeys
from trodden.recommend.recommender import Recommender
from trodden.runs import advised, attempts, ledger, store
from trodden.runs.changes import RunKeeper, Unchanged
from trodden.runs.metrics import count_tokens
from trodden.runs.routing import Router
from trodden.runs.schemas import NewMilestone, NewRun, NewStep, Verdict
from trodden.runs.state import Brief, GuidedRun, State
from trodden.runs.store import MILESTONE, STEP, Event
from trodden.runs.working import Observation
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.storage.database import Database

MAX_STEPS, MAX_MILESTONES = 10_000, 2000
THOUGHT_KEPT = 1000


class Guide:
    def __init__(
        self,
        database: Database,
        tasks: TaskCache,
        shared: GlobalState,
        context_keys: ContextKeys,
        signer: Signer,
        recommender: Recommender,
        adviser: Adviser,
        keeper: RunKeeper,
    ) -> None:
        self._database, self._tasks, self._shared, self._context_keys = database, tasks, shared, context_keys
        self._signer, self._recommender, self._adviser, self._keeper = signer, recommender, adviser, keeper

    async def start(self, new: NewRun) -> GuidedRun:
        digest = _digest(self._signer, new)
        run = None if new.id is None else await self._database.read(store.find, new.id)
        if run is None:
            task = await self._tasks.get(new.task)
            # Its outcomes would be refused for this later, when the caller could no longer mend it.
            await self._context_keys.check_one(new.task, new.context)
            brief = await asyncio.to_thread(_brief, new, digest)
            run = GuidedRun(brief, State(updated_at=brief.started_at, head=ledger.genesis(brief)))
            # A learner chooses among paths, so whoever names one wants a path.
            run.state.route.advised = new.learner is None and await task.read(advised.needs_advice)
            if run.state.route.advised:
                await advised.advise(self._adviser, run)
            else:
                await Router(self._recommender, task, self._shared.blocks.steps_in(task.name), run).begin()
            run = await self._database.write(store.create, run)
        if run.brief.digest != digest:
            raise Problem(
                409, "conflict", f"id: run {new.id!r} was started with other content. Give another id."
            )
        return run

    async def take_step(self, run_id: str, new: NewStep) -> tuple[GuidedRun, Json]:
        if new.success is None and new.exit_code is None:
            raise invalid("success", "this field is required, unless `exit_code` is given")
        success = new.exit_code == 0 if new.success is None else new.success
        digest, fact, thought, raw_tokens = await asyncio.to_thread(_read_step, self._signer, new, success)

        async def apply(run: GuidedRun) -> Event:
            state = run.state
            # Without an id, a second failure is a second try. A step just passed is not run again.
            repeated = digest == state.last_advance and new.step not in (None, state.route.next)
            await self._refuse_retry(run, STEP, new.id, digest, state.steps if repeated else None)
            _touch(run, state.steps, MAX_STEPS, "steps")
            step = new.step or state.route.next
            if step is None:
                raise invalid("step", "no step is left to name, so say which one ran")
            state.steps += 1
            state.raw_tokens += raw_tokens
            seen = Observation(step=step, success=success, fact=fact)
            record = {"number": state.steps, "at": iso(state.updated_at), "step": step, "success": success}
            record |= {"thought": thought, "fact": asdict(fact), "raw_tokens": raw_tokens}
            record |= await self._move(run, seen, thought, new.model_dump(include={"cost", "latency_ms"}))
            # With no path, a step that has just worked may well be run again.
            is_passed = success and not record["aside"] and not state.route.advised
            state.last_advance, state.last_milestone = digest if is_passed else None, None
            return Event(
                STEP, state.steps, new.id, digest, record | {"next": state.route.next, "why": state.route.why}
            )

        run, event = await self._keeper.change(run_id, apply)
        # The step is committed, and so is what it owes.
        with contextlib.suppress(Problem):
            await self._keeper.report_owed(run)
        assert event is not None
        return run, event.body

    async def add_milestone(self, run_id: str, new: NewMilestone) -> Json:
        digest = _digest(self._signer, new)

        async def apply(run: GuidedRun) -> Event:
            state = run.state
            repeated = state.milestones if digest == state.last_milestone else None
            await self._refuse_retry(run, MILESTONE, new.id, digest, repeated)
            _touch(run, state.milestones, MAX_MILESTONES, "milestones")
            milestone, state.last_milestone = ledger.add(run, mask_credentials(new.summary)), digest
            return Event(MILESTONE, state.milestones, new.id, digest, milestone)

        _, event = await self._keeper.change(run_id, apply)
        assert event is not None
        return event.body

    async def finish(self, run_id: str, sent: Verdict) -> GuidedRun:
        if sent.success is None and not sent.cancelled:
            raise invalid("success", "this field is required, unless `cancelled` is true")
        verdict = (
            Verdict(cancelled=True) if sent.cancelled else Verdict(success=sent.success, reward=sent.reward)
        )

        async def apply(run: GuidedRun) -> None:
            if run.state.verdict is not None and run.state.verdict.model_dump() == verdict.model_dump():
                raise Unchanged
            _require_open(run)
            attempts.conclude(run, verdict)
            run.state.status = (
                "cancelled" if verdict.cancelled else "succeeded" if verdict.success else "failed"
            )
            run.state.verdict = verdict

        run, _ = await self._keeper.change(run_id, apply)
        await self._keeper.report_owed(run)
        return run

    async def _move(self, run: GuidedRun, seen: Observation, thought: str | None, spent: Json) -> Json:
        state, route = run.state, run.state.route
        task = await self._tasks.get(run.brief.task)
        router = Router(self._recommender, task, self._shared.blocks.steps_in(task.name), run)
        if route.position >= limits.PATH_STEPS:
            raise Problem(
                409, "too-long", f"step: a path has at most {limits.PATH_STEPS} steps. Finish this run."
            )
        if route.advised:
            # A step that works is not yet progress here, so it does not end a circle.
            pull = state.working.observe(seen, thought, advanced=False)
            state.attempt.steps.append(_as_reported(seen, spent))
            state.attempt.strayed = True
            route.note(seen.step, seen.success)
            if await task.read(advised.has_set_paths):
                await router.take_over()
            else:
                await advised.advise(self._adviser, run)
            return {"aside": False, **pull._asdict()}
        if attempts.is_full(state.attempt):
            attempts.close_unfinished(run)
        on_route = seen.step == route.next or await router.turn_to(seen.step)
        pull = state.working.observe(seen, thought, advanced=on_route and seen.success)
        state.attempt.steps.append(_as_reported(seen, spent))
        state.attempt.strayed |= not on_route
        if not seen.success and (on_route or pull.stuck):
            attempts.close_at_failure(run, route.rest[int(on_route) :])
            if on_route:
                await router.after_failure(seen.step, pull.stuck)
            else:
                await router.after_circling_aside(seen.step)
        else:
            if seen.success:
                route.note(seen.step, success=True)
            if on_route:
                route.position += 1
                route.why = "Every step has worked." if route.complete else f"{seen.step} worked."
            elif not route.dead_end:
                route.why = f"No allowed path has {seen.step} here, so the route is as it was."
            await router.keep_to_rules()
        return {"aside": not on_route, **pull._asdict()}

    async def _refuse_retry(
        self, run: GuidedRun, kind: str, key: str | None, digest: str, repeated: int | None
    ) -> None:
        """`repeated` is the number of the event that a call without a key repeats."""
        if key is None and repeated is None:
            return
        earlier = await self._database.read(store.earlier_event, run, kind, key, repeated or 0)
        if earlier is None:
            return
        if earlier.digest != digest:
            raise Problem(
                409, "conflict", f"id: {kind} {key!r} was sent with other content. Give this one its own id."
            )
        raise Unchanged(earlier)


def _as_reported(seen: Observation, spent: Json) -> Json:
    told = {"name": seen.step, "success": seen.success, "error": seen.fact.headline or None, **spent}
    return {field: value for field, value in told.items() if value is not None}


def _brief(new: NewRun, digest: str) -> Brief:
    return Brief(
        **new.model_dump(include={"task", "user", "learner", "max_tries", "idle_seconds"}),
        id=new.id or os.urandom(12).hex(),
        goal=mask_credentials(new.goal or new.task),
        invariants=[mask_credentials(rule) for rule in new.invariants or ()],
        context=new.context or {},
        started_at=time.time(),
        digest=digest,
    )


def _read_step(signer: Signer, new: NewStep, success: bool) -> tuple[str, Fact, str | None, int]:
    stdout, stderr = new.stdout or "", new.stderr or ""
    thought = clip(mask_credentials(one_line(new.thought or "")), THOUGHT_KEPT) or None
    return (
        _digest(signer, new),
        distil(stdout, stderr, new.exit_code, success),
        thought,
        count_tokens(stdout, stderr),
    )


def _digest(signer: Signer, sent: BaseModel) -> str:
    """Keyed, so that it cannot be used to guess at a short output."""
    return signer.sign("run", sent.model_dump_json(exclude_defaults=True).encode()).hex()


def _require_open(run: GuidedRun) -> None:
    if run.state.status != "open":
        mend = "Start another, or correct its outcomes with PATCH /v1/tasks/{task}/outcomes/{id}."
        raise Problem(409, "ended", f"id: this run has ended ({run.state.status}). {mend}")
    run.state.updated_at = max(time.time(), run.state.updated_at)


def _touch(run: GuidedRun, count: int, most: int, what: str) -> None:
    _require_open(run)
    if count >= most:
        raise Problem(
            409, "too-long", f"id: a run has at most {most:,} {what}. Finish it, and start another."
        )
