"""Turning stored traces into outcomes, and keeping those true when more spans come."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from trodden.config import Config
from trodden.domain import limits
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.outcome import Correction, Outcome, OutcomeRecord
from trodden.domain.report import CLOCK_SKEW_SECONDS
from trodden.domain.scope import TaskScope
from trodden.domain.text import StoredFeatures
from trodden.domain.times import seconds_of
from trodden.domain.validation import validate
from trodden.imports.traces import store
from trodden.imports.traces.reasons import REASONS, SUBJECT
from trodden.imports.traces.reported import ReportedRuns
from trodden.imports.traces.runs import TracedRun, read_trace, remarks_on
from trodden.imports.traces.spans import Span
from trodden.outcomes.corrections import Corrections
from trodden.outcomes.intake import Intake
from trodden.storage import tallies
from trodden.storage.database import Database
from trodden.storage.tallies import Line

REPORTS_AT_ONCE = limits.BATCH // 10
# How much longer a chain waits for a parent that its process may never export.
PARENT_WAIT_SECONDS = 60

logger = logging.getLogger(__name__)


class _Amendment(Correction):
    text_features: StoredFeatures | None = None


class _Found(NamedTuple):
    run: TracedRun
    # With what its decision adds.
    outcome: Json


class _Reading(NamedTuple):
    trace: store.Claimed
    found: list[_Found]
    # When its next run has waited long enough.
    due_at: float | None
    keep_until: float
    # Its spans, if it holds no run.
    loose: Counter[Line]


class Recount(NamedTuple):
    """`after.counted` holds each outcome as last sent, or None for one that is to be left alone."""

    after: store.Counted
    new: Sequence[Outcome]
    changed: list[tuple[Json, Json]]
    gone: list[Json]


class TraceCounter:
    def __init__(
        self, database: Database, intake: Intake, corrections: Corrections, signer: Signer, config: Config
    ) -> None:
        self._database, self._intake, self._corrections = database, intake, corrections
        self._signer, self._config = signer, config
        self._reported = ReportedRuns(database)
        # Told of the outcomes that were found, each with its trace's id.
        self.on_counted: Callable[[list[tuple[str, Json]]], Awaitable[None]] | None = None

    async def receive(
        self, spans: dict[str, dict[str, Span]], received: Counter[Line], scope: TaskScope
    ) -> int:
        """Stores spans, by trace and id. Returns how many were refused, as their traces are full."""
        if not spans:
            await self.note(received, scope)
            return 0
        return await self._database.write(
            store.add_spans, spans, received, scope, time.time(), self._config.trace_wait_seconds
        )

    async def note(self, lines: Counter[Line], scope: TaskScope) -> None:
        """Of a request that stores no span, whose answer does not depend on this."""
        with suppress(Problem):
            if lines:
                await self._database.write(
                    tallies.add, tallies.day_of(time.time()), scope, lines, time.time()
                )

    async def count_runs(self) -> None:
        while (due := await self._database.read(store.next_due)) is not None and due <= time.time():
            if not await self.count_due(time.time()):
                return

    async def count_due(self, now: float) -> int:
        """Deals with some of the traces that are due, and returns how many."""
        claimed = await self._database.write(store.claim_due, now)
        if not claimed:
            return 0
        wait = self._config.trace_wait_seconds
        readings = await asyncio.to_thread(
            lambda: [_read(trace, self._signer, now, wait) for trace in claimed]
        )
        outcomes = [found.outcome for reading in readings if reading for found in reading.found]
        doubled = await self._reported.catch_up({outcome["task"] for outcome in outcomes})
        for outcome in outcomes:
            if "decision_id" in outcome:
                self._reported.follow(outcome["task"], now + store.KEEP_FINISHED_SECONDS)
        recounts = await asyncio.to_thread(
            lambda: [
                _recount(reading, self._reported) if reading else _skipped(trace, now)
                for trace, reading in zip(claimed, readings, strict=True)
            ]
        )
        for recount in recounts:
            await self._amend(recount)
        new = [(outcome, recount) for recount in recounts for outcome in recount.new]
        new.sort(key=lambda pair: pair[0].at or "")
        for start in range(0, len(new), REPORTS_AT_ONCE):
            await self._report(new[start : start + REPORTS_AT_ONCE])
        await self._database.write(store.release, [recount.after for recount in recounts], now)
        await self._look_again(doubled, now)
        if self.on_counted:
            await self.on_counted(
                [(it.trace.id, found.outcome) for it in readings if it for found in it.found]
            )
        return len(claimed)

    async def seek_reports(self) -> None:
        """A report that comes after its run was counted from spans takes that outcome's place."""
        now = time.time()
        await self._look_again(await self._reported.catch_up(self._reported.followed(now)), now)

    async def _look_again(self, trace_ids: set[str], now: float) -> None:
        if trace_ids:
            await self._database.write(store.look_again, trace_ids, now)

    async def forget(self, now: float | None = None) -> None:
        if await self._database.read(tallies.has_old, now or time.time()):
            await self._database.write(tallies.forget_old, now or time.time())
        excess = await self._database.read(store.spans_held) - self._config.trace_max_spans
        while gone := await self._database.write(store.forget_some, now or time.time(), excess):
            excess -= gone

    async def _amend(self, recount: Recount) -> None:
        """Only what the spans now say differently is changed, so a verdict corrected by hand stays."""
        amendments: list[tuple[Json, Json | None]] = [
            *((old, None) for old in recount.gone),
            *recount.changed,
        ]
        for old, new in amendments:
            try:
                if new is None:
                    await self._corrections.retract(old["task"], old["id"])
                elif changes := {
                    key: new.get(key) for key in _Amendment.model_fields if old.get(key) != new.get(key)
                }:
                    await self._corrections.correct(old["task"], old["id"], validate(changes, _Amendment))
            except Problem as problem:
                if problem.status >= 500:
                    raise
                # An outcome that was retracted or deleted stays so.
                if problem.status != 404:
                    _complain(old["id"], "was not corrected", problem)

    async def _report(self, batch: list[tuple[Outcome, Recount]]) -> None:
        try:
            await self._intake.report([outcome for outcome, _ in batch])
        except Problem as problem:
            if problem.status >= 500:
                raise
            if len(batch) > 1:
                for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                    await self._report(half)
                return None
            outcome, recount = batch[0]
            if problem.status == 409 and recount.after.trace.taken_over:
                # The worker before this one saw fewer spans.
                now_told = recount.after.counted[str(outcome.id)]
                unknown = {"task": now_told["task"], "id": outcome.id}
                return await self._amend(recount._replace(changed=[(unknown, now_told)], gone=[]))
            recount.after.counted[str(outcome.id)] = None
            # Any other conflict is part of an old run, sent again after its spans were dropped.
            if problem.status != 409:
                _leave_out(recount.after.tally, str(outcome.id), "invalid")
                _complain(str(outcome.id), "was not counted", problem)
            else:
                _leave_out(recount.after.tally, str(outcome.id), "reported")


def _read(trace: store.Claimed, signer: Signer, now: float, wait: float) -> _Reading | None:
    arrived = {span_id: at for span_id, at, _ in trace.spans}
    found, waits = [], []
    try:
        spans = [Span.unpacked(body) for _, _, body in trace.spans]
        runs, unfinished = read_trace(trace.id, spans)
        for run in runs:
            came = min(arrived[span_id] for span_id in run.span_ids)
            due_at = came + wait + PARENT_WAIT_SECONDS * run.presumed
            if run.outcome["id"] in trace.counted or due_at <= now:
                found.append(_Found(run, _as_decided(run, signer, trace.scope, came)))
            else:
                waits.append(due_at)
    except Exception:
        # A row damaged in the database must not hold up every trace that is claimed with it.
        logger.exception("Skipped the unreadable trace %s", trace.id)
        return None
    keep = store.KEEP_UNFINISHED_SECONDS if unfinished else store.KEEP_FINISHED_SECONDS
    return _Reading(trace, found, min(waits, default=None), now + keep, _loose([] if runs else spans))


def _loose(spans: list[Span]) -> Counter[Line]:
    ids = {span.id for span in spans}
    if any(span.parent and span.parent not in ids and not span.entry for span in spans):
        return Counter(Line(span.source, "", "no-agent") for span in spans)
    return Counter(Line(span.source, "", "no-run", span.library[:SUBJECT]) for span in spans)


def _skipped(trace: store.Claimed, now: float) -> Recount:
    return Recount(store.Counted(trace, trace.counted, None, now, trace.tally), [], [], [])


def _recount(reading: _Reading, reported: ReportedRuns) -> Recount:
    trace = reading.trace
    before, counted = trace.counted, dict[str, Json | None]()
    new, changed, gone = [], [], []
    tally: store.Tally = {"": reading.loose} if reading.loose else {}
    for run, outcome in reading.found:
        outcome_id = outcome["id"]
        if outcome["task"] not in trace.scope:
            tally[outcome_id] = Counter([Line(run.source, "", "other-task", outcome["task"][:SUBJECT])])
            continue
        old = before.get(outcome_id, {})
        if old is None:
            counted[outcome_id], tally[outcome_id] = None, trace.tally.get(outcome_id, Counter())
            continue
        tally[outcome_id] = _lines_of(run, outcome, reported)
        if run.resumed:
            _leave_out(tally, outcome_id, "resumed")
            continue
        if reported.has_decision(outcome["task"], outcome):
            _leave_out(tally, outcome_id, "reported")
            counted[outcome_id] = None
            gone += [old] if old else []
            continue
        counted[outcome_id] = outcome
        if outcome == old:
            continue
        if old and old["task"] == outcome["task"]:
            changed.append((old, outcome))
            continue
        gone += [old] if old else []
        try:
            new.append(validate(outcome, OutcomeRecord))
        except Problem as problem:
            _complain(outcome_id, "was not counted", problem)
            _leave_out(tally, outcome_id, "invalid")
            counted[outcome_id] = None
    gone += [old for outcome_id, old in before.items() if old and outcome_id not in counted]
    return Recount(
        store.Counted(trace, counted, reading.due_at, reading.keep_until, tally), new, changed, gone
    )


def _lines_of(run: TracedRun, outcome: Json, reported: ReportedRuns) -> Counter[Line]:
    task, reasons = outcome["task"], ["counted", *remarks_on(run)]
    if "decision_id" not in outcome and reported.has_like(task, outcome):
        reasons.append("maybe-reported")
    for reason in {"unnamed", "maybe-reported"}.intersection(reasons):
        _warn_once(task, reason)
    return Counter(Line(run.source, task, reason) for reason in reasons)


@lru_cache(maxsize=256)
def _warn_once(task: str, reason: str) -> None:
    logger.warning("Traced runs of %r need a look. %s", task, REASONS[reason].advice)


def _leave_out(tally: store.Tally, outcome_id: str, reason: str) -> None:
    tally[outcome_id] = Counter([next(iter(tally[outcome_id]))._replace(reason=reason)])


def _as_decided(run: TracedRun, signer: Signer, scope: TaskScope, came: float) -> Json:
    """A trace shows only the steps that ran. Its decision knows the task, and what the run set out to do."""
    outcome = dict(run.outcome)
    if seconds_of(outcome["at"]) > came + CLOCK_SKEW_SECONDS:
        del outcome["at"]
    if "decision_id" not in outcome:
        return outcome
    try:
        decision = signer.redeem(outcome["decision_id"])
    except Problem as problem:
        _complain(outcome["id"], "was counted without its decision", problem)
        decision = None
    if (
        decision is None
        or decision.task not in scope
        or outcome.setdefault("task", decision.task) != decision.task
    ):
        del outcome["decision_id"]
        return outcome | {"task": run.task}
    ran, done = outcome["path"], decision.path[: decision.done]
    if ran[: len(done)] != done:
        outcome["path"] = ran = done + ran
        if "failed_step" in outcome:
            outcome["failed_step"] += len(done)
    elif done:
        # The trace holds the earlier steps too, so no other outcome has had credit for them.
        outcome["done"] = []
    if not outcome.get("success") and decision.path[: len(ran)] == ran:
        outcome["path"] = decision.path
    if "text_features" in decision.carried:
        outcome.pop("text_features", None)
    if "context" in outcome:
        outcome["context"] = decision.context | outcome["context"]
    return outcome


def _complain(outcome_id: str, what: str, problem: Problem) -> None:
    logger.warning("The traced run %s %s: %s", outcome_id, what, problem.detail.removeprefix("[0]."))
