"""Bringing a learner level with its task's log.

A learner is a fold of the outcomes that stand, in order of arrival. Catching up, starting after a restart and
rebuilding after a correction are all that one fold, from wherever the learner or a checkpoint had got to.
"""

import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from trodden.domain.errors import Problem, unavailable
from trodden.domain.fields import Json
from trodden.domain.reading import readable, readable_run
from trodden.runtime.executor import Executor, Turn
from trodden.runtime.single_flight import SingleFlight
from trodden.runtime.slot import Runs, Slot
from trodden.state import archive
from trodden.state.base import Base
from trodden.state.recent import RecentRuns
from trodden.state.task_state import TaskState
from trodden.storage import bases, checkpoints
from trodden.storage.database import Database
from trodden.storage.outcomes import standing_outcomes
from trodden_learners.registry import OBSERVERS

PAGE = 1000
# A request waits for its learner to read up to this many entries. Further behind, it answers as it is.
MAX_AWAITED_ENTRIES = 20_000

logger = logging.getLogger(__name__)


class Edition(NamedTuple):
    """Which version of a task's log: the `seq` of its last rewrite, and the one at which its base ends."""

    rewritten: int = 0
    trimmed_to: int = 0


async def read_base(database: Database, executor: Executor, task_id: int, name: str) -> Base:
    """A blank one if nothing has been trimmed."""
    if (stored := await database.read(bases.find, task_id)) is None:
        return Base(TaskState(task_id, name))
    try:
        return await executor.sized(len(stored.state), partial(Base.decode, task_id, name, *stored[1:]))
    except Exception as error:
        # To go on without it would lose its outcomes unnoticed.
        logger.error("The base of task %r cannot be read: %s", name, error)
        detail = f"What stands in for the trimmed outcomes of task {name!r} cannot be read."
        raise Problem(500, "damaged", f"{detail} Restore its row of `bases` from a backup.") from None


class Replay:
    def __init__(
        self, state: TaskState, edition: Edition, turn: Turn, executor: Executor, database: Database
    ) -> None:
        self._edition = edition
        self._state, self._turn, self._executor, self._database = state, turn, executor, database
        self._jobs: SingleFlight[None] = SingleFlight()
        # The task has been let go, so only what a request may be waiting for is finished.
        self.abandoned = False

    def blank(self, name: str) -> Slot:
        learner = OBSERVERS[name](self._state.evidence, self._state.settings.params_for(name))
        return Slot(learner, Turn(self._turn.order))

    def behind(self, slot: Slot) -> int:
        return self._state.seq - slot.position if slot.observes else 0

    async def advance(self, slot: Slot) -> None:
        """To where the log ends now."""
        end, recent = self._state.seq, self._state.recent
        while slot.observes and slot.position < end:
            if self.abandoned and end - slot.position > MAX_AWAITED_ENTRIES:
                raise unavailable("The task has left this worker's memory.")
            if slot.position < recent.forgotten_to:
                await self._jobs.run(("page", slot), partial(self._observe_page, slot))
            elif slot.own_turn is not None:
                await self._observe_copy(slot, slot.own_turn)
            else:
                # Read outside the turn, so it is only a guess at the job's size.
                kind = ("observe", slot.learner.name, recent.size_after(slot.position).bit_length())
                await self._executor.run(self._turn, kind, partial(self.observe_recent, slot))
                self._save_if_due(slot)

    def observe_recent(self, slot: Slot) -> None:
        """In the task's turn."""
        state = self._state
        if slot.observes and slot.position >= state.recent.forgotten_to:
            slot.observe(state.recent.after(slot.position), state.seq)

    async def _observe_copy(self, slot: Slot, turn: Turn) -> None:
        def copy() -> RecentRuns:
            slot.read_to = self._state.seq
            return RecentRuns.load(self._state.recent.dump())

        recent = await self._executor.run(self._turn, "copy recent", copy)
        if slot.position >= recent.forgotten_to:
            await self._observe(slot, turn, recent.after, slot.read_to)

    async def _observe_page(self, slot: Slot) -> None:
        slot.read_to = end = min(slot.position + PAGE, self._state.recent.forgotten_to)
        rows = await self._database.read(
            standing_outcomes, self._state.id, end - slot.position, slot.position, with_expired=True
        )
        end = min(end, rows[-1].seq) if rows else end

        def after(seq: int) -> Runs:
            return ((row.seq, readable_run(readable(row.body))) for row in rows if seq < row.seq <= end)

        await self._observe(slot, slot.own_turn or self._turn, after, end)

    async def _observe(self, slot: Slot, turn: Turn, after: Callable[[int], Runs], end: int) -> None:
        while slot.position < end:
            await self._executor.run(
                turn, ("replay", slot.learner.name), lambda: slot.observe(after(slot.position), end)
            )
            self._save_if_due(slot)

    def prime(self, slot: Slot) -> None:
        """In the task's turn. A quick start: counts stand in for all but the recent runs."""
        slot.learner.prime(self._state.evidence_before_recent())
        slot.position, slot.stale, slot.partial = self._state.recent.forgotten_to, True, True

    async def restore(self, slot: Slot) -> None:
        """Starts a blank learner from its last checkpoint that still holds, or else from the base."""
        owner = self._owner(slot)
        # A correction that comes meanwhile may be to any outcome that the checkpoint holds.
        slot.read_to = end = self._state.seq
        while found := await self._database.read(checkpoints.latest, owner, end):
            seq, blob = found
            try:
                await self._executor.aside(partial(_load, slot, blob))
            except Exception as error:
                logger.warning("A checkpoint of %s is bad (%s), and is passed over", owner.learner, error)
                slot.learner, end = self.blank(owner.learner).learner, seq - 1
                await self._database.write(checkpoints.discard, owner, seq)
            else:
                slot.position = seq
                break
        slot.read_to = 0
        if slot.position < self._edition.trimmed_to:
            base = await read_base(self._database, self._executor, self._state.id, self._state.name)
            await self._executor.aside(partial(base.start, slot.learner))
            slot.position = base.state.seq

    def _save_if_due(self, slot: Slot) -> None:
        if slot.checkpoint_due:
            self._jobs.start(("save", slot), partial(self.save, slot))

    async def save(self, slot: Slot) -> None:
        def dump() -> tuple[int, int, Json | None]:
            slot.unsaved_runs, slot.unsaved_seconds, began = 0, 0.0, time.thread_time()
            dumped = None if slot.stale else slot.learner.dump()
            slot.saving_seconds = time.thread_time() - began
            return slot.position, self._state.seq, dumped

        def encode(dumped: Json) -> bytes:
            began, blob = time.thread_time(), archive.encode({"learner": dumped})
            slot.saving_seconds += time.thread_time() - began
            return blob

        kind = ("dump", slot.learner.name)
        seq, as_of, dumped = await self._executor.run(
            self._turn, kind, dump, [slot.own_turn] if slot.own_turn else []
        )
        if dumped is not None:
            blob = await self._executor.aside(partial(encode, dumped))
            with contextlib.suppress(Problem):
                await self._database.write(checkpoints.save, self._owner(slot), seq, as_of, blob)

    def _owner(self, slot: Slot) -> checkpoints.Owner:
        params = slot.learner.params.model_dump_json()
        return checkpoints.Owner(self._state.id, slot.learner.name, params, self._edition.rewritten)


def _load(slot: Slot, blob: bytes) -> None:
    slot.learner.load(archive.decode(blob)["learner"])
