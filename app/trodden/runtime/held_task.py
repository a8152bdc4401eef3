"""A task as one worker holds it: its state, its learners, and the entries that it has yet to fold."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import TypeVar

from cachetools import LRUCache

from trodden.domain.entries import REWRITE, Entry
from trodden.domain.errors import Problem
from trodden.runtime.executor import Executor, Turn, one_slice
from trodden.runtime.learner_pool import LearnerPool
from trodden.runtime.replay import Edition
from trodden.runtime.single_flight import SingleFlight
from trodden.state import archive
from trodden.state.summary import summarise
from trodden.state.task_state import FORMAT, TaskState
from trodden.storage import log, snapshots
from trodden.storage.database import Database
from trodden_learners.core.memo import Memo
from trodden_learners.core.run import Path
from trodden_learners.models.gain import Assignment

Result = TypeVar("Result")

# More than this is not kept waiting in memory, but read back from the log.
MAX_PENDING_BYTES = 8 * 2**20
# What an empty task takes.
OWN_BYTES = 15_000
MAX_ASSIGNMENTS, ASSIGNMENT_BYTES = 2000, 400

logger = logging.getLogger(__name__)


class HeldTask:
    """Its state's name, id and settings may be read at any time; the rest only within `run`."""

    def __init__(self, state: TaskState, edition: Edition, executor: Executor, database: Database) -> None:
        self.state, self.id, self.name = state, state.id, state.name
        self._executor, self._database = executor, database
        self.turn = Turn(state.id)
        # The log that it was built from. Once that is rewritten, it answers only until it is replaced.
        self.edition, self.is_outdated = edition, False
        self.learners = LearnerPool(state, edition, self.turn, executor, database)
        # Where the log is known to end, and how much of it every answer of this worker must count.
        self.end = self.promised = state.seq
        # Whether it has once reached the log's end, and so may answer.
        self.is_loaded = True
        self._pending: deque[Entry] = deque()
        self._last_offered = self._offered_bytes = self._folded_bytes = 0
        self._reads: SingleFlight[None] = SingleFlight()
        self.used_at = self.saved_at = time.monotonic()
        self.saved_seq = state.seq
        self.nbytes = 0
        self._measured: object = None
        # How often this worker has recommended each path since it loaded the task. It is not in the log.
        self.given: dict[Path, int] = {}
        # For unproven paths: what `state.answered` will be once this worker's decisions are all reported.
        self.expected: dict[Path, int] = {}
        # The arms of this worker's latest decisions, as in `Gain.open_jobs`.
        self.assignments: LRUCache[str, tuple[float, str, Assignment]] = LRUCache(MAX_ASSIGNMENTS)
        self.decisions = Memo(8)
        # The tasks that its links led to when last followed.
        self.linked: Collection[str] = ()

    @property
    def size_class(self) -> Hashable:
        """Jobs take about as long as they did while this stays the same."""
        evidence = self.state.evidence
        return id(self.state.settings), (len(evidence.paths) + len(evidence.transitions)).bit_length()

    async def run(
        self, kind: Hashable, work: Callable[[], Result], reads: Sequence["HeldTask"] = ()
    ) -> Result:
        return await self._executor.run(
            self.turn, (kind, self.size_class), work, [task.turn for task in reads]
        )

    async def read(self, view: Callable[[TaskState], Result]) -> Result:
        """What the view makes of the state, which stands still meanwhile."""
        return await self.run(getattr(view, "__code__", view), partial(view, self.state))

    def offer(self, entries: Sequence[Entry]) -> None:
        """Takes those that come next, and folds them now if that is quick."""
        self.end = max(self.end, entries[-1].seq if entries else 0)
        last = max(self.state.seq, self._last_offered)
        for entry in entries:
            if entry.seq == last + 1 and self._offered_bytes - self._folded_bytes < MAX_PENDING_BYTES:
                self._pending.append(entry)
                self._offered_bytes += entry.size
                self._last_offered = last = entry.seq
        if self._pending and self.turn.is_quick(kind := self._fold_kind):
            self.turn.timed(kind, self._fold)

    async def catch_up(self) -> None:
        while self.state.seq < self.promised:
            await self.fold_some()

    async def fold_some(self) -> None:
        if self._pending:
            await self._executor.run(self.turn, self._fold_kind, self._fold)
        elif self.state.seq < self.end:
            await self._reads.run(None, self._read_tail)

    async def _read_tail(self) -> None:
        end, after = self.end, self.state.seq
        entries = await self._database.read(log.tail, self.id, after)
        if entries:
            # A row that was lost from the database must not hold up those after it.
            self._last_offered = max(self._last_offered, entries[0].seq - 1)
            self.offer(entries)
        elif self.end == end:
            # The task has been deleted, or the database restored, which the next poll deals with.
            self.end = self.promised = after

    @property
    def _fold_kind(self) -> Hashable:
        return "fold", (self._offered_bytes - self._folded_bytes).bit_length()

    def _fold(self) -> None:
        pending = self._pending
        for entry in one_slice(pending[0] for _ in range(len(pending))):
            if (corrected := self.state.fold(entry)) is not None:
                self.learners.note_correction(corrected)
            self.is_outdated |= entry.kind == REWRITE and entry.seq > self.edition.rewritten
            self._folded_bytes += pending.popleft().size

    def succeed(self, old: "HeldTask") -> None:
        """Takes over what the worker knows of the task beside its log."""
        self.end, self.promised = max(self.end, old.end), max(self.promised, old.promised, old.state.seq)
        self.given, self.assignments, self.linked = old.given, old.assignments, old.linked
        self.used_at = old.used_at

    async def measure(self) -> bool:
        """Brings `nbytes` up to date. False if nothing has changed."""
        slots = list(self.learners.slots.values())
        version = (self.state.seq, self.used_at, self.learners.version, [slot.position for slot in slots])
        if version == self._measured:
            return False
        self._measured = version
        own = OWN_BYTES + ASSIGNMENT_BYTES * len(self.assignments)
        self.nbytes = await self.run(
            "measure", lambda: own + self.state.nbytes + sum(slot.learner.nbytes for slot in slots)
        )
        return True

    async def save(self) -> None:
        """A snapshot of its state."""
        seq, self.saved_at = self.state.seq, time.monotonic()
        try:
            seq, dumped, summary = await self.read(lambda state: (state.seq, state.dump(), summarise(state)))
            blob = await self._executor.aside(partial(archive.encode, dumped))
            await self._database.write(
                snapshots.save, self.id, self.edition.rewritten, seq, FORMAT, summary, blob
            )
        except Problem:
            raise
        except Exception:
            # Passed over, or this one task would stop every other snapshot, and all eviction.
            logger.exception("Could not save a snapshot of task %r; its log will be replayed", self.name)
        self.saved_seq = seq
