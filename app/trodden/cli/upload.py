"""Sending a checked file to the server."""

import re
import sys
import time
from collections.abc import Callable

from trodden.cli.growth import catch_up
from trodden.cli.remote import Refused, Remote, segment
from trodden.domain.times import seconds_of
from trodden.imports.options import Source
from trodden.imports.rows import BadRow
from trodden.imports.staging import BlockRecord, LockRecord, Staging, TaskRecord

# The server names one refused row at a time, so after the first, few are sent at once.
ROWS_AFTER_A_REFUSAL = 40
_ITEM = re.compile(r"\[\d+\]\.")


class Stopped(Exception):
    """The server refused a row that could not be checked without it."""


class Upload:
    def __init__(self, remote: Remote, staging: Staging, skip_bad: bool, source: Source) -> None:
        self._remote, self._staging, self._skip_bad, self._source = remote, staging, skip_bad, source
        self.accepted = self.duplicates = self.grown = 0

    def run(self, advance: Callable[[int], None]) -> None:
        for batch in self._staging.batches():
            rows = len(batch)
            self._send(batch)
            advance(rows)
        # Links come last, when every task that they can name has been made.
        for apply in (self._apply, self._link):
            for place, record in self._staging.records:
                try:
                    apply(record)
                except Refused as refusal:
                    self._refuse(place, refusal)

    def _send(self, batch: list[tuple[str, bytes]]) -> None:
        while batch:
            try:
                receipt = self._remote.call(
                    "POST", "/v1/import", b"[%b]" % b",".join(row for _, row in batch)
                )
            except Refused as refusal:
                if refusal.index is None:
                    raise
                self._settle(*batch.pop(refusal.index), refusal)
                if len(batch) > ROWS_AFTER_A_REFUSAL:
                    for start in range(0, len(batch), ROWS_AFTER_A_REFUSAL):
                        self._send(batch[start : start + ROWS_AFTER_A_REFUSAL])
                    return
            else:
                self.accepted += receipt["accepted"]
                self.duplicates += receipt["duplicates"]
                return

    def _settle(self, place: str, row: bytes, refusal: Refused) -> None:
        if refusal.status != 409 or self._source == "runs":
            self._refuse(place, refusal)
            return
        # A span's ids are one run's alone, though the receiver may have known more of it than the file.
        match "stored" if self._source == "spans" else catch_up(self._remote, row):
            case "grown":
                self.grown += 1
            case "stored":
                self.duplicates += 1
            case "clash":
                self._refuse(place, refusal)

    def _refuse(self, place: str, refusal: Refused) -> None:
        row = BadRow(place, _ITEM.sub("", str(refusal), count=1))
        if not self._skip_bad:
            raise Stopped(f"{row.place}: {row.cause}")
        self._staging.refuse(row)

    def _apply(self, record: TaskRecord | BlockRecord) -> None:
        if isinstance(record, BlockRecord):
            if _unexpired(record):
                terms = record.model_dump(include={"reason", "expires_at"})
                self._remote.call("PUT", f"/v1/blocks/{segment(record.step)}", terms)
            return
        task = f"/v1/tasks/{segment(record.task)}"
        self._remote.call("PUT", task, record.settings.model_dump(exclude_unset=True, exclude={"links"}))
        if record.lock is not None and _unexpired(record.lock):
            self._remote.call("PUT", f"{task}/lock", record.lock.model_dump())

    def _link(self, record: TaskRecord | BlockRecord) -> None:
        if isinstance(record, TaskRecord) and "links" in record.settings.model_fields_set:
            # An export keeps a link to a deleted task, and one task's export lacks its neighbours.
            named = record.settings.links or []
            links = [name for name in named if name != record.task and self._has(name)]
            for name in (name for name in named if name not in links):
                print(
                    f"{record.task!r} was not linked to {name!r}: no other task has that name.",
                    file=sys.stderr,
                )
            self._remote.call("PUT", f"/v1/tasks/{segment(record.task)}", {"links": links})

    def _has(self, task: str) -> bool:
        try:
            self._remote.call("GET", f"/v1/tasks/{segment(task)}")
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return False
        return True


def _unexpired(record: LockRecord | BlockRecord) -> bool:
    return record.expires_at is None or seconds_of(record.expires_at) > time.time() + 1
