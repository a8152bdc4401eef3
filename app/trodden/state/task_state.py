"""One task's state. It changes only by folding the task's log, in order."""

import logging
from array import array

import orjson

from trodden.domain import limits
from trodden.domain.entries import CORRECTION, EXPIRED, LOCK, OUTCOME, REWRITE, SETTINGS, VOID, Entry
from trodden.domain.fields import Json
from trodden.domain.reading import run_of
from trodden.domain.settings import Settings
from trodden.domain.text import embedding_size
from trodden.state.adherence import Adherence
from trodden.state.gain import Gain
from trodden.state.lock_watch import LockWatch
from trodden.state.recent import RecentRuns
from trodden_learners.core.counts import MAX_PATHS
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.run import Path, Run, path_of
from trodden_learners.core.tallies import count, make_room
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.eligibility import Eligibility
from trodden_learners.transfer import Listener, Sample

# Of snapshots. Raise it whenever the layout of `dump`, the summary's, or the meaning of folding changes.
FORMAT = 3

logger = logging.getLogger(__name__)


class TaskState:
    def __init__(self, task_id: int, name: str, record: TrackRecord | None = None) -> None:
        self.id, self.name = task_id, name
        # The last entry folded.
        self.seq = 0
        self.record, self.recent = record or TrackRecord(), RecentRuns()
        self.evidence, self.traffic = self.record.evidence, self.record.traffic
        self.watch = LockWatch(self.record)
        self.gain, self.adherence = Gain(self.record), Adherence()
        self.settings = Settings({})
        self.allowed = Eligibility(self.record, self.settings, name)
        self.outcomes = 0
        self.unreadable = 0
        self.context_keys: dict[str, int] = {}
        # Intake allows one size, though two workers may each let one in at once.
        self.embedding_sizes: dict[int, int] = {}
        # By path: outcomes that were cancelled, and outcomes that answer a recommendation of it.
        self.cancelled: dict[Path, int] = {}
        self.answered: dict[Path, int] = {}
        # Only while it has links.
        self.listener: Listener | None = None

    def fold(self, entry: Entry) -> int | None:
        """Gives the `seq` of the outcome that the entry corrects, if it does."""
        seq, kind, body, _ = entry
        self.seq = seq
        self.record.changed()
        try:
            return self._fold(seq, kind, orjson.loads(body) if isinstance(body, str) else body)
        except Exception as error:
            self.unreadable += 1
            logger.error("Skipped entry %d of task %r: %s", seq, self.name, type(error).__name__)
            return None

    def _fold(self, seq: int, kind: str, body: Json) -> int | None:
        if kind in (OUTCOME, EXPIRED):
            self._add(seq, body)
        elif kind == CORRECTION:
            self._correct(body["seq"], body["old"], body["new"])
            return int(body["seq"])
        elif kind == SETTINGS:
            self._configure(Settings(body))
        elif kind == LOCK:
            self.watch.change(body["lock"], body["at"])
        elif kind not in (VOID, REWRITE):
            raise ValueError(f"unknown kind {kind!r}")
        return None

    def _add(self, seq: int, outcome: Json) -> None:
        run = run_of(outcome)
        self._count(seq, outcome, run, 1)
        if run is not None:
            self.recent.add(seq, run)
            if self.listener:
                self.listener.sample.add(seq, run)
            if run.is_fresh:
                self.watch.observe(run, outcome)

    def _correct(self, seq: int, old: Json, new: Json | None) -> None:
        wrong, right = run_of(old), run_of(new) if new else None
        self._count(seq, old, wrong, -1)
        if new:
            self._count(seq, new, right, 1)
        self.recent.replace(seq, right)
        if self.listener:
            self.listener.correct(seq, right)
        self.watch.note_correction(wrong)

    def _count(self, seq: int, outcome: Json, run: Run | None, sign: int) -> None:
        path, keys = path_of(outcome["path"]), self.context_keys
        self.outcomes += sign
        for key in outcome.get("context", ()):
            # Intake refuses more, but two workers may each let some in at once.
            if key in keys or len(keys) < limits.TASK_CONTEXT_KEYS:
                count(keys, key, sign)
        if size := embedding_size(outcome):
            count(self.embedding_sizes, size, sign)
        if "imported" not in outcome:
            count_path(self.answered, path_of(outcome.get("recommended", path)), sign)
        self.gain.count(seq, outcome, run, sign)
        self.adherence.count(seq, outcome, sign)
        if run is None:
            self.record.mention(path, sign)
            if outcome.get("cancelled"):
                count_path(self.cancelled, path, sign)
        elif sign > 0:
            self.record.add(seq, run)
        else:
            self.record.remove(seq, run)

    def _configure(self, settings: Settings) -> None:
        if not settings.links:
            self.listener = None
        elif self.listener is None:
            self.listener = Listener(Sample(self.recent.after(0)))
        self.settings, self.allowed = settings, Eligibility(self.record, settings, self.name)
        self.evidence.expected_costs, self.evidence.has_goal = settings.expected_costs, bool(settings.goal)
        self.evidence.set_weights(settings.cost_weight, settings.latency_weight)
        self.record.set_goal(settings.goal, self.recent.after(0))
        self.gain.configure(settings)
        self.traffic.resize(settings.k_window)
        self.record.composes = settings.compose and settings.declared is None

    def evidence_before_recent(self) -> Evidence:
        older = Evidence.load(self.evidence.dump())
        for _, run in self.recent.after(0):
            older.add(run, -1)
        return older

    @property
    def nbytes(self) -> int:
        """About how much it holds, for deciding what to evict. The figures are those of CPython 3.11."""
        evidence, record = self.evidence, self.record
        mean_path = 8 * sum(map(len, evidence.paths)) // max(len(evidence.paths), 1)
        # Where paths are few, equal ones are one object.
        user_path = 330 + mean_path * (len(evidence.paths) > 1000)
        return (
            (650 + mean_path) * len(evidence.paths)
            + 400 * (len(evidence.steps) + len(evidence.transitions))
            + sum(60 + len(error) for tally in evidence.steps.values() for error in tally.errors)
            + user_path * len(evidence.user_paths)
            + record.first.nbytes
            + record.later.nbytes
            + 650 * len(evidence.later.paths)
            + 400 * (len(evidence.later.steps) + len(evidence.later.transitions) + len(evidence.after))
            + user_path * len(evidence.later.user_paths)
            + sum(64 + 70 * len(tally.latencies) for tally in evidence.timed + evidence.later.timed)
            + sum(
                150 * len(times) for meter in evidence.meters.values() for times, _ in meter.latest.values()
            )
            + (200 * (len(record.goal.noted) + len(record.goal.open)) if record.goal else 0)
            + 27 * len(self.traffic.paths)
            + sum(
                part.nbytes
                for part in (self.recent, self.settings, self.allowed, self.gain, self.listener)
                if part is not None
            )
        )

    def dump(self) -> Json:
        """A copy that another thread may read while this task moves on."""
        return self.record.dump() | {
            "counts": [self.seq, self.outcomes, self.unreadable],
            "settings": self.settings.stored,
            "recent": self.recent.dump(),
            "watch": self.watch.dump(),
            "gain": self.gain.dump(),
            "adherence": list(self.adherence.latest.items()),
            "sample": self.listener.sample.dump() if self.listener else None,
            "context_keys": dict(self.context_keys),
            "embedding_sizes": list(self.embedding_sizes.items()),
            "cancelled": list(self.cancelled.items()),
            "answered": list(self.answered.items()),
        }

    @classmethod
    def load(cls, task_id: int, name: str, dumped: Json, format: int) -> "TaskState":
        recent = RecentRuns.load(dumped["recent"])
        self = cls(task_id, name, _record_of_1(dumped, recent) if format == 1 else TrackRecord.load(dumped))
        if "latencies" not in dumped["evidence"]:
            self.evidence.refill_latencies(run for _, run in recent.after(0))
        self.seq, self.outcomes, self.unreadable = dumped["counts"]
        self.settings, self.recent = Settings(dumped["settings"]), recent
        self.allowed = Eligibility(self.record, self.settings, name)
        self.watch.load(dumped["watch"])
        self.gain.configure(self.settings)
        self.gain.load(dumped.get("gain", [[], []]))
        self.adherence.latest = dict(dumped.get("adherence", ()))
        if self.settings.links:
            self.listener = Listener(Sample.load(dumped["sample"]))
        self.context_keys = dumped["context_keys"]
        self.embedding_sizes = dict(dumped.get("embedding_sizes", ()))
        self.cancelled = {path_of(path): n for path, n in dumped["cancelled"]}
        self.answered = {path_of(path): n for path, n in dumped["answered"]}
        return self


def _record_of_1(dumped: Json, recent: RecentRuns) -> TrackRecord:
    """Format 1 kept no latest results by path and step, so they are found again in its recent runs."""
    replayed = TrackRecord()
    for seq, run in recent.after(0):
        replayed.add(seq, run)
    record = TrackRecord.load(replayed.dump() | {"evidence": dumped["evidence"], "traffic": dumped["habit"]})
    record.evidence.times = array(
        "d", sorted([*record.traffic.times, *set(record.evidence.times) - set(record.traffic.times)])
    )
    record.promising = {}
    for path in record.evidence.paths:
        record.consider(path)
    return record


def count_path(counts: dict[Path, int], path: Path, sign: int, limit: int = MAX_PATHS) -> None:
    if path not in counts:
        make_room(counts, limit, float)
    count(counts, path, sign)
