"""Sending a checked file to the server."""

import re
import sys
import time
from typing import Self

import orjson
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from trodden.cli.case_updates import catch_up
from trodden.cli.output import Failure, counted
from trodden.cli.remote import Remote, ServerRefusal, segment, task_url
from trodden.domain.times import seconds_of
from trodden.imports.options import Origin
from trodden.imports.rows import BadRow
from trodden.imports.staging import BlockRecord, LockRecord, Staging, TaskRecord

# The server names one refused row at a time, so after the first, few are sent at once.
ROWS_AFTER_A_REFUSAL = 40
_ITEM = re.compile(r"\[\d+\]\.")


class Upload:
    def __init__(self, remote: Remote, staging: Staging, skip_bad: bool, source: Origin) -> None:
        self._remote, self._staging, self._skip_bad, self._source = remote, staging, skip_bad, source
        self.accepted = self.duplicates = self.grown = 0

    def run(self) -> Self:
        try:
            self._keep_texts()
            self._send_outcomes()
            self._send_records()
        except Failure as error:
            written = self.accepted + self.grown
            stored = f"Stored before it: {counted(written, 'outcome')}, which will not be repeated."
            raise Failure(f"{error} {stored}" if written else str(error)) from None
        return self

    def _keep_texts(self) -> None:
        """Other settings follow the outcomes, whose words would be dropped by then."""
        for _, record in self._staging.records:
            if isinstance(record, TaskRecord) and record.settings.keep_text:
                self._remote.call("PUT", task_url(record.task), {"keep_text": True})

    def _send_outcomes(self) -> None:
        total, columns = self._staging.outcomes, (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), disable=not total) as progress:
            bar = progress.add_task("Importing", total=total)
            for batch in self._staging.batches():
                self._send(list(batch))
                progress.advance(bar, len(batch))

    def _send_records(self) -> None:
        # Links come last, when every task that they can name has been made.
        for apply in (self._apply, self._link):
            for place, record in self._staging.records:
                try:
                    apply(record)
                except ServerRefusal as refusal:
                    self._refuse(place, refusal)

    def _send(self, batch: list[tuple[str, bytes]]) -> None:
        while batch:
            try:
                body = b"[%b]" % b",".join(row for _, row in batch)
                receipt = self._remote.call("POST", "/v1/import", body, orjson.loads(batch[0][1]).get("task"))
            except ServerRefusal as refusal:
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

    def _settle(self, place: str, row: bytes, refusal: ServerRefusal) -> None:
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

    def _refuse(self, place: str, refusal: ServerRefusal) -> None:
        row = BadRow(place, _ITEM.sub("", str(refusal), count=1))
        if not self._skip_bad:
            raise Failure(f"{row.place}: {row.cause}")
        self._staging.refuse(row)

    def _apply(self, record: TaskRecord | BlockRecord) -> None:
        if isinstance(record, BlockRecord):
            if _unexpired(record):
                terms = record.model_dump(include={"tasks", "reason", "expires_at"}, exclude_none=True)
                self._remote.call("PUT", f"/v1/blocks/{segment(record.step)}", terms)
            return
        task = task_url(record.task)
        self._remote.call("PUT", task, record.settings.model_dump(exclude_unset=True, exclude={"links"}))
        if record.lock is not None and _unexpired(record.lock):
            self._remote.call("PUT", f"{task}/lock", record.lock.model_dump())

    def _link(self, record: TaskRecord | BlockRecord) -> None:
        if isinstance(record, TaskRecord) and "links" in record.settings.model_fields_set:
            # An export keeps a link to a deleted task, and one task's export lacks its neighbours.
            named = record.settings.links or []
            links = [name for name in named if name != record.task and self._remote.find(task_url(name))]
            for name in (name for name in named if name not in links):
                print(
                    f"{record.task!r} was not linked to {name!r}: no other task has that name.",
                    file=sys.stderr,
                )
            self._remote.call("PUT", task_url(record.task), {"links": links})


def _unexpired(record: LockRecord | BlockRecord) -> bool:
    return record.expires_at is None or seconds_of(record.expires_at) > time.time() + 1
