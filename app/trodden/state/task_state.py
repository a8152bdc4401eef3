"""One task in memory. It changes only by folding the task's log, in order."""

import heapq
import logging
import time
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeVar

import orjson

from trodden.domain.fields import Json
from trodden.domain.reading import run_of
from trodden.domain.settings import Settings
from trodden.runtime.learner_pool import LearnerPool
from trodden.state.lock_watch import LockWatch
from trodden.state.recent import RecentRuns
from trodden.storage.log import CORRECTION, LOCK, OUTCOME, SETTINGS, Entry
from trodden_learners.core.evidence import MAX_PATHS, Evidence
from trodden_learners.core.run import Path, Run
from trodden_learners.core.space import MAX_MENU, PathSpace, listed
from trodden_learners.core.tallies import count, make_room
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.transfer.network import Listener
from trodden_learners.transfer.sample import Sample

Derived = TypeVar("Derived")
MAX_DERIVED = 512
MAX_LARGE_DERIVED = 8
MAX_CANDIDATE_LISTS = 4
MAX_GIVEN_PATHS = 200

logger = logging.getLogger(__name__)


class TaskState:
    def __init__(self, task_id: int, name: str) -> None:
        self.id, self.name = task_id, name
        # The last entry folded.
        self.seq = 0
        self.settings = Settings({})
        self.evidence, self.habit, self.recent, self.watch = (
            Evidence(),
            TrafficWindow(),
            RecentRuns(),
            LockWatch(),
        )
        self.bench = LearnerPool(self.evidence, self.recent, self.settings)
        self.outcomes = 0
        self.unreadable = 0
        self.context_keys: dict[str, int] = {}
        # By path: outcomes that were cancelled, and outcomes that answer a recommendation of it.
        self.cancelled: dict[Path, int] = {}
        self.answered: dict[Path, int] = {}
        # How often this worker has recommended each path since it loaded the task. It is not in the log.
        self.given: dict[Path, int] = {}
        self.decisions = 0
        self.used_at = self.saved_at = time.monotonic()
        self.saved_seq = 0
        # The tasks that its links led to when last followed, and those that could not be loaded.
        self.hears: Collection[str] = ()
        self.unheard: set[str] = set()
        # When upkeep last looked at its trust in them.
        self.reviewed_at = 0.0
        # Only while it has links.
        self.listener: Listener | None = None
        self._derived: dict[Hashable, Any] = {}
        self._large_derived: dict[Hashable, Any] = {}
        self._seen: tuple[int, PathSpace] | None = None
        self._candidates: dict[tuple[Path, ...], PathSpace] = {}
        self._interned: dict[Path, Path] = {}

    def fold(self, entries: Iterable[Entry]) -> None:
        """Entries already folded are passed over, so two readers of one tail do no harm."""
        for seq, kind, body in entries:
            if seq <= self.seq:
                continue
            self.seq = seq
            self._derived.clear()
            self._large_derived.clear()
            try:
                self._fold(seq, kind, orjson.loads(body) if isinstance(body, str) else body)
            except Exception as error:
                self.unreadable += 1
                logger.error("Skipped entry %d of task %r: %s", seq, self.name, type(error).__name__)

    def _fold(self, seq: int, kind: str, body: Json) -> None:
        if kind == OUTCOME:
            if run := self._count(seq, body, run_of(body), 1):
                self.recent.add(seq, run)
                self.bench.observe(run)
                if self.listener:
                    self.listener.sample.add(seq, run)
                if not run.done:
                    self.watch.observe(run, body, self.evidence)
        elif kind == CORRECTION:
            old, new = run_of(body["old"]), run_of(body["new"]) if body["new"] else None
            self._count(body["seq"], body["old"], old, -1)
            if body["new"]:
                self._count(body["seq"], body["new"], new, 1)
            self.recent.replace(body["seq"], new)
            self.bench.note_correction()
            if self.listener:
                self.listener.correct(body["seq"], new)
            self.watch.note_correction(old, self.evidence, self.habit)
        elif kind == SETTINGS:
            self._configure(Settings(body))
        elif kind == LOCK:
            self.watch.change(body["lock"], body["at"], self.evidence)
        else:
            raise ValueError(f"unknown kind {kind!r}")

    def _count(self, seq: int, outcome: Json, run: Run | None, sign: int) -> Run | None:
        path = tuple(outcome["path"])
        self.outcomes += sign
        for key in outcome.get("context", ()):
            count(self.context_keys, key, sign)
        if "imported" not in outcome:
            _count_path(self.answered, tuple(outcome.get("recommended", path)), sign)
        if run is None:
            self.evidence.mention(path, sign)
            if outcome.get("cancelled"):
                _count_path(self.cancelled, path, sign)
            return None
        self.evidence.add(run, sign)
        if not run.done:
            if sign > 0:
                self.habit.add(run.at, seq, self._shared(path), run.success)
            else:
                self.habit.remove(run.at, seq)
        return run

    def _shared(self, path: Path) -> Path:
        """The window holds thousands of runs of a few paths, so equal paths are one object."""
        seen = self._interned
        if len(seen) > MAX_PATHS:
            seen.clear()
        return seen.setdefault(path, path)

    def _configure(self, settings: Settings) -> None:
        # Links were checked when they were set, so those that were missing may be there now.
        self.unheard.clear()
        if not settings.links:
            self.hears, self.listener = (), None
        elif self.listener is None:
            self.listener = Listener(Sample(self.recent.numbered()))
        self.settings = settings
        self.evidence.set_weights(settings.cost_weight, settings.latency_weight)
        self.habit.resize(settings.k_window)
        self.bench.configure(settings)
        self._seen = None
        self._candidates.clear()

    def note_decision(self, path: Path) -> None:
        self.decisions += 1
        _count_path(self.given, path, 1, MAX_GIVEN_PATHS)

    def derived(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """Something worked out from the task's state, kept until that changes."""
        known: Derived | None = self._derived.get(key)
        return _kept(self._derived, MAX_DERIVED, key, compute) if known is None else known

    def large_derived(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """The same for odds and spaces, of which only a few are kept."""
        return _kept(self._large_derived, MAX_LARGE_DERIVED, key, compute)

    @property
    def space(self) -> PathSpace:
        """The paths that may be recommended: those declared, or else those seen."""
        if (declared := self.settings.declared) is not None:
            return declared
        if self._seen is None or self._seen[0] != self.evidence.paths_version:
            seen = [path for path, tally in self.evidence.paths.items() if path or tally.successes]
            space = PathSpace.composed(self.most_promising(seen)) if self.settings.compose else listed(seen)
            self._seen = (self.evidence.paths_version, space)
        return self._seen[1]

    def candidate_space(self, candidates: tuple[Path, ...]) -> PathSpace:
        """Those that the declaration allows. The last few are kept, since learners cache by menu."""
        if candidates not in self._candidates:
            if len(self._candidates) >= MAX_CANDIDATE_LISTS:
                del self._candidates[next(iter(self._candidates))]
            declared = self.settings.declared
            self._candidates[candidates] = listed(p for p in candidates if declared is None or p in declared)
        return self._candidates[candidates]

    def most_promising(self, seen: list[Path]) -> list[Path]:
        """As many paths as can be weighed whole: the best records, and the newest."""
        if len(seen) <= MAX_MENU:
            return seen
        tallies, newest = self.evidence.paths, MAX_MENU // 8

        def merit(path: Path) -> float:
            return (tallies[path].reward + 0.5) / (tallies[path].runs + 2)

        return [*heapq.nlargest(MAX_MENU - newest, seen[:-newest], key=merit), *seen[-newest:]]

    @property
    def nbytes(self) -> int:
        """A rough size, for deciding what to evict."""
        evidence = self.evidence
        tallies = (
            2 * len(evidence.paths)
            + len(evidence.steps)
            + len(evidence.transitions)
            + len(evidence.user_paths)
        )
        learners = sum(getattr(seat.learner, "nbytes", 50_000) for seat in self.bench.seats.values())
        learners += self.listener.nbytes if self.listener else 0
        paths = 60 * sum(map(len, evidence.paths)) + 300 * sum(map(len, self.settings.all["paths"] or ()))
        return 10_000 + 400 * tallies + 25 * len(self.habit.paths) + self.recent.nbytes + learners + paths

    def dump(self) -> Json:
        """A copy that another thread may read while this task moves on."""
        return {
            "counts": [self.seq, self.outcomes, self.unreadable],
            "settings": self.settings.stored,
            "evidence": self.evidence.dump(),
            "habit": self.habit.dump(),
            "recent": self.recent.dump(),
            "watch": self.watch.dump(),
            "learners": self.bench.dump(),
            "sample": self.listener.sample.dump() if self.listener else None,
            "context_keys": dict(self.context_keys),
            "cancelled": list(self.cancelled.items()),
            "answered": list(self.answered.items()),
        }

    @classmethod
    def load(cls, task_id: int, name: str, state: Json) -> "TaskState":
        self = cls(task_id, name)
        self.seq, self.outcomes, self.unreadable = state["counts"]
        self.saved_seq = self.seq
        self.settings = Settings(state["settings"])
        self.evidence, self.habit = Evidence.load(state["evidence"]), TrafficWindow.load(state["habit"])
        self.recent, self.watch = RecentRuns.load(state["recent"]), LockWatch.load(state["watch"])
        self.bench = LearnerPool(self.evidence, self.recent, self.settings)
        self.bench.load(state["learners"])
        if self.settings.links:
            self.listener = Listener(Sample.load(state["sample"]))
        self.context_keys = state["context_keys"]
        self.cancelled = {tuple(path): n for path, n in state["cancelled"]}
        self.answered = {tuple(path): n for path, n in state["answered"]}
        return self


def _count_path(counts: dict[Path, int], path: Path, sign: int, limit: int = MAX_PATHS) -> None:
    if path not in counts:
        make_room(counts, limit, float)
    count(counts, path, sign)


def _kept(cache: dict[Hashable, Any], limit: int, key: Hashable, compute: Callable[[], Derived]) -> Derived:
    """What was least lately put here goes first."""
    value: Derived = cache.pop(key) if key in cache else compute()
    if len(cache) >= limit:
        del cache[next(iter(cache))]
    cache[key] = value
    return value
