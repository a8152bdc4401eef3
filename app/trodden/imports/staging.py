"""Checking a whole file before any of it is sent, with the server's own checks."""

import hashlib
import time
from collections.abc import Iterator
from typing import IO, Any, Literal

import orjson

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, Name, Reason, Schema, Steps, TaskName, Time
from trodden.domain.outcome import OutcomeRecord
from trodden.domain.report import resolve
from trodden.domain.scope import Patterns
from trodden.domain.settings import Settings, TaskChange
from trodden.domain.validation import validate
from trodden.imports.rows import BadRow, Row

BATCH_ROWS, BATCH_BYTES = 2000, 4 * 2**20
# A model may take a tenth of a second over each text.
BATCH_TEXTS = 250
BAD_ROWS_KEPT, STEPS_KEPT = 20, 100_000


class LockRecord(Schema):
    path: Steps
    k: float = 1.0
    reason: Reason | None = None
    expires_at: Time | None = None


class TaskRecord(Schema):
    type: Literal["task"]
    task: TaskName
    settings: TaskChange = TaskChange()
    lock: LockRecord | None = None


class BlockRecord(Schema):
    type: Literal["block"]
    step: Name
    tasks: Patterns | None = None
    reason: Reason | None = None
    expires_at: Time | None = None


class Staging:
    """Good outcomes wait in `spool`, a temporary file, so that a file of any size fits."""

    def __init__(self, spool: IO[bytes], task: str | None) -> None:
        self._spool, self._task = spool, task
        self.outcomes = self.successes = 0
        self.tasks: set[str] = set()
        self.steps: set[str] = set()
        self.records: list[tuple[str, TaskRecord | BlockRecord]] = []
        self.bad_rows: list[BadRow] = []
        self.bad = 0
        self._has_text = False
        self._equal_rows: dict[bytes, int] = {}
        self._content_by_id: dict[bytes, bytes] = {}

    def add(self, row: Row | BadRow) -> None:
        if isinstance(row, BadRow):
            return self.refuse(row)
        kind = row.fields.get("type")
        fields = row.fields if self._task is None or kind == "block" else row.fields | {"task": self._task}
        try:
            if kind == "task":
                record = validate(fields, TaskRecord)
                Settings({}).changed(record.settings.changes())
                self.records.append((row.place, record))
                self.tasks.add(record.task)
            elif kind == "block":
                self.records.append((row.place, validate(fields, BlockRecord)))
            else:
                self._add_outcome(row, validate(fields, OutcomeRecord))
        except Problem as problem:
            self.refuse(BadRow(row.place, problem.detail))

    def refuse(self, row: BadRow) -> None:
        self.bad += 1
        if len(self.bad_rows) < BAD_ROWS_KEPT:
            self.bad_rows.append(row)

    def _add_outcome(self, row: Row, record: OutcomeRecord) -> None:
        fields = record.model_dump(exclude_none=True)
        if record.task is None and record.decision_id is None:
            raise invalid("task", "this row names none. Add the field, or give --task NAME.")
        # Only the server can read what a row leaves to its decision.
        if record.decision_id is None or (record.task is not None and record.path is not None):
            task, settled, *_ = resolve(record, None, time.time())
            self.tasks.add(task)
            if record.decision_id is None:
                keyed = {key: value for key, value in settled.items() if key not in row.unkeyed}
                fields["id"] = self._identify(task, record, keyed)
        line = orjson.dumps(fields)
        if len(line) > limits.BODY_BYTES - 2:
            raise invalid("row", f"it is larger than {limits.BODY_BYTES // 2**20} MiB")
        self._spool.write(orjson.dumps(row.place) + b"\t" + line + b"\n")
        self._has_text |= bool(record.text)
        if len(self.steps) < STEPS_KEPT:
            self.steps.update(record.path or (step.name for step in record.steps or ()))
        self.outcomes += 1
        self.successes += bool(record.success)

    def _identify(self, task: str, record: OutcomeRecord, settled: Json) -> str:
        """A row without an id is known by its content, and by how many equal rows came before it.

        Stored ids come from this, so it can never change.
        """
        said = {key: value for key, value in settled.items() if key not in ("id", "at", "claimed_at")}
        if "context" in said:
            said["context"] = {key: float(v) if type(v) is int else v for key, v in said["context"].items()}
        content = _digest([task, record.at, said])
        if record.id is not None:
            if self._content_by_id.setdefault(_digest([task, record.id]), content) != content:
                raise invalid("id", f"an earlier row has the id {record.id!r} with other content")
            return record.id
        before = self._equal_rows.get(content, 0)
        self._equal_rows[content] = before + 1
        return f"row-{content.hex()}-{before}"

    def batches(self) -> Iterator[list[tuple[str, bytes]]]:
        """The good outcomes as JSON, each with its place in the file."""
        self._spool.seek(0)
        batch: list[tuple[str, bytes]] = []
        size, most = 0, BATCH_TEXTS if self._has_text else BATCH_ROWS
        for line in self._spool:
            place, _, outcome = line.rstrip().partition(b"\t")
            if batch and (len(batch) >= most or size + len(outcome) > BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append((orjson.loads(place), outcome))
            size += len(outcome)
        if batch:
            yield batch


def _digest(value: Any) -> bytes:
    return hashlib.blake2b(orjson.dumps(value, option=orjson.OPT_SORT_KEYS), digest_size=12).digest()
