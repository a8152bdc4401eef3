"""A task's learners. Each is built when first asked for, and learns when it is asked or in the background."""

import contextlib
import logging
import time
from functools import partial

from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.runtime.executor import Executor, Turn
from trodden.runtime.replay import MAX_AWAITED_ENTRIES, Edition, Replay
from trodden.runtime.single_flight import SingleFlight
from trodden.runtime.slot import Slot
from trodden.state.task_state import TaskState
from trodden.storage.database import Database
from trodden_learners.core.learner import Fit

# So few are replayed faster than anyone would notice, so a correction shows in the very next answer.
QUICK_REPLAY_RUNS, QUICK_REPLAY_BYTES = 300, 150_000
# A fit is renewed in the background once it is this old, and waited for once it is that old.
REFIT_SECONDS, MAX_FIT_SECONDS = 0.5, 4.5
IDLE_SECONDS = 600

logger = logging.getLogger(__name__)


class LearnerPool:
    def __init__(
        self, state: TaskState, edition: Edition, turn: Turn, executor: Executor, database: Database
    ) -> None:
        self._state, self._edition, self._turn, self._executor = state, edition, turn, executor
        self._replay = Replay(state, edition, turn, executor, database)
        self.slots: dict[str, Slot] = {}
        self._successors: dict[str, Slot] = {}
        self._settings = state.settings
        self._jobs: SingleFlight[None] = SingleFlight()
        # Rises whenever a learner is replaced or refitted, which the log does not show.
        self.version = 0

    def note_correction(self, seq: int) -> None:
        for slot in [*self._successors.values(), *self.slots.values()]:
            slot.note_correction(seq)

    def adopt(self, name: str, dumped: Json) -> None:
        """A learner out of a snapshot of format 1, which may have been rebuilt from part of the log."""
        slot = self._replay.blank(name)
        slot.learner.load(dumped)
        slot.position, slot.stale, slot.own_turn = self._state.seq, True, None
        self.slots[name] = slot

    def lags(self, slot: Slot) -> bool:
        """Whether it answers without much of the log."""
        return slot.partial or self._replay.behind(slot) > MAX_AWAITED_ENTRIES

    async def get(self, name: str, once: bool = False, awaited: int = MAX_AWAITED_ENTRIES) -> Slot:
        """A learner that has counted what the task has, as far as a request should wait for that.

        With `once`, nothing is begun that only later requests would gain from.
        """
        # A build under way may have begun before the caller's last correction. The next one cannot have.
        waits = 2 if ("build", name) in self._jobs else 1
        while (slot := self._current(name)) is None or (slot.stale and waits > 0 and self._is_small):
            await self._jobs.run(("build", name), partial(self._build, name))
            waits -= 1
        slot.asked_at = now = time.monotonic()
        if slot.stale and not (once and slot.partial):
            self._jobs.start(("build", name), partial(self._build, name))
        if (behind := self._replay.behind(slot)) > awaited:
            self._jobs.start(("refresh", slot), partial(self._refresh, slot))
        elif behind:
            with contextlib.suppress(Problem):
                await self._replay.advance(slot)
        if self._is_unfitted(slot, now) and now - slot.fitted_at >= REFIT_SECONDS:
            self._jobs.start(("fit", slot), partial(self._fit, slot))
            if now - slot.fitted_at >= MAX_FIT_SECONDS:
                await self._jobs.run(("fit", slot), partial(self._fit, slot))
        return slot

    async def build(self, name: str) -> None:
        """However long it takes, for a task that answers nobody yet."""
        await self._build(name, is_patient=True)

    def tend(self) -> None:
        """Keeps the task's own learner ready, and lets go of others that are no longer asked."""
        now = time.monotonic()
        for name in list(self.slots):
            if (slot := self._current(name)) is None:
                continue
            unfitted, idle = self._is_unfitted(slot, now), now - slot.asked_at > IDLE_SECONDS
            if name != self._settings.learner:
                # Rather than rebuilt on the chance that it is asked again, a stale one is built when it is.
                if idle or (slot.stale and not slot.partial and ("build", name) not in self._jobs):
                    del self.slots[name]
                continue
            if slot.stale:
                self._jobs.start(("build", name), partial(self._build, name))
            if self._replay.behind(slot) or (unfitted and not idle):
                self._jobs.start(("refresh", slot), partial(self._refresh, slot))

    async def save(self) -> None:
        """Before the task is let go."""
        for slot in list(self.slots.values()):
            if slot.unsaved_runs > QUICK_REPLAY_RUNS or slot.unsaved_seconds > REFIT_SECONDS / 5:
                await self._replay.save(slot)

    def close(self) -> None:
        self._replay.abandoned = True

    @property
    def _is_small(self) -> bool:
        recent = self._state.recent
        return (
            not recent.forgotten_to
            and len(recent) <= QUICK_REPLAY_RUNS
            and recent.nbytes <= QUICK_REPLAY_BYTES
        )

    def _current(self, name: str) -> Slot | None:
        if self._settings is not self._state.settings:
            before, self._settings = self._settings, self._state.settings
            for other, slot in list(self.slots.items()):
                if slot.learner.params != self._settings.params_for(other):
                    del self.slots[other]
                elif before.weights != self._settings.weights:
                    # A fit has the old weights in it.
                    slot.fitted_at = -MAX_FIT_SECONDS
        return self.slots.get(name)

    def _is_unfitted(self, slot: Slot, now: float) -> bool:
        if slot.fitted_version == self._state.evidence.version:
            slot.fitted_at = now
            return False
        return slot.fits

    async def _refresh(self, slot: Slot) -> None:
        await self._replay.advance(slot)
        if slot.fits and time.monotonic() - slot.asked_at <= IDLE_SECONDS:
            await self._jobs.run(("fit", slot), partial(self._fit, slot))

    async def _build(self, name: str, is_patient: bool = False) -> None:
        """The old learner, if there is one, goes on answering meanwhile."""
        replay, state = self._replay, self._state
        slot = self._successors[name] = await self._executor.run(
            self._turn, ("make", name), partial(replay.blank, name)
        )
        try:
            if not await self._replayed(slot, is_awaited=name not in self.slots and not is_patient):
                slot = self._successors[name] = replay.blank(name)
                await self._executor.run(self._turn, "prime", partial(replay.prime, slot))
                await replay.advance(slot)
            slot.own_turn = None
            if slot.fits:
                await self._fit(slot)
            if slot.learner.params == state.settings.params_for(name):
                slot.asked_at = self.slots.get(name, slot).asked_at
                self.slots[name] = slot
                self.version += 1
        finally:
            del self._successors[name]

    async def _replayed(self, slot: Slot, is_awaited: bool) -> bool:
        """False if a request waits for it, and the log is too long or cannot be read."""
        try:
            if slot.observes and self._edition.trimmed_to:
                await self._replay.restore(slot)
            elif slot.observes and not self._is_small:
                with contextlib.suppress(Problem):
                    await self._replay.restore(slot)
            if is_awaited and self._replay.behind(slot) > MAX_AWAITED_ENTRIES:
                return False
            await self._replay.advance(slot)
        except Problem:
            if not is_awaited:
                raise
            return False
        return True

    async def _fit(self, slot: Slot) -> None:
        began, name, evidence = time.monotonic(), slot.learner.name, self._state.evidence

        def begin() -> tuple[int | None, Fit | None]:
            self._replay.observe_recent(slot)
            # A learner fits once for each version of the evidence, so it must have seen all the runs in it.
            return (None, None) if self._replay.behind(slot) else (evidence.version, slot.learner.fit())

        version: int | None = evidence.version
        try:
            version, job = await self._executor.run(self._turn, ("begin fit", name), begin)
            if job is not None:
                await self._executor.run(self._turn, ("end fit", name), await self._executor.aside(job))
                self.version += 1
        except Exception:
            logger.exception("The learner %s could not be fitted, and answers from its last fit", name)
        slot.fitted_version, slot.fitted_at = version, began
