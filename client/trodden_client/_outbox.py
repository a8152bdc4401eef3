"""Reports on their way to the server, sent by a thread that lives while there are any."""

import json
import random
import re
import threading
import time
import weakref
from collections import deque
from typing import ClassVar, NamedTuple

from trodden_client._connection import FIRST_PAUSE, LONGEST_PAUSE, Connection, encode
from trodden_client._errors import NEWER_FIELDS, Refused, Unavailable, lacks_newer_fields
from trodden_client._warnings import Warnings, logger

BATCH, BATCH_BYTES, WAITING_BYTES = 500, 2**20, 32 * 2**20
SEND_TIMEOUT = 10.0
# Reports that come within this time share a request.
GATHER_SECONDS = 0.02
# A request carries one task's reports, so that it reaches the replica that holds the task. With more
# tasks than this in a backlog or a flush, that would be too slow, and they travel together.
TASKS_APART = 8
# Closing waits for a server that is slow, but not for one that is gone.
TRIES_AT_CLOSE = 3
# A report still teaches without these: the server may be new or of an older release, or our clock ahead.
_DISPENSABLE = re.compile(r"\[\d+\]\.(decision_id|at|context|user|tried|text|embedding)\b")


class Report(NamedTuple):
    number: int
    task: str
    body: bytes


def _for_older_server(report: Report) -> Report:
    outcome = {name: value for name, value in json.loads(report.body).items() if name not in NEWER_FIELDS}
    return report._replace(body=encode(outcome))


class Outbox:
    living: ClassVar[weakref.WeakSet["Outbox"]] = weakref.WeakSet()

    def __init__(self, connection: Connection, capacity: int, warnings: Warnings) -> None:
        self._connection, self._capacity, self._warnings = connection, capacity, warnings
        self._changed, self._hurry = threading.Condition(), threading.Event()
        # Both are in order of number, and a batch begins with the oldest report.
        self._waiting: deque[Report] = deque()
        self._flying: list[Report] = []
        self._numbered = self._bytes = self._flushers = self._failures = 0
        self._batch = BATCH
        self._sending = self._closed = False
        self._trouble = ""
        self.dropped = 0
        self.living.add(self)

    def put(self, report: bytes, task: str) -> bool:
        """False once it is closed."""
        with self._changed:
            if self._closed:
                return False
            self._numbered += 1
            self._waiting.append(Report(self._numbered, task, report))
            self._bytes += len(report)
            overflow = self._trim()
            idle, self._sending = not self._sending, True
        if overflow:
            self._warnings.warn("Trodden is dropping its oldest reports: too many wait. %s", self._trouble)
        if idle:
            try:
                threading.Thread(target=self._work, name="trodden-reports", daemon=True).start()
            except RuntimeError:
                # No thread can start while the interpreter exits.
                while self._take() and self._deliver():
                    pass
                self._sending = False
        return True

    def flush(self, timeout: float, tries: float = float("inf")) -> bool:
        """Whether the reports made so far have left. Later ones are not waited for."""
        with self._changed:
            last, failures = self._numbered, self._failures

            def gone() -> bool:
                held = self._flying or self._waiting
                return not held or held[0].number > last

            self._flushers += 1
            self._hurry.set()
            try:
                self._changed.wait_for(lambda: gone() or self._failures - failures >= tries, timeout)
            finally:
                self._flushers -= 1
            return gone()

    def close(self, timeout: float) -> None:
        self.flush(timeout, TRIES_AT_CLOSE)
        self.living.discard(self)
        with self._changed:
            self.dropped += len(self._waiting) + len(self._flying)
            self._waiting.clear()
            self._flying, self._closed = [], True
            self._changed.notify_all()
        self._hurry.set()
        if self.dropped:
            logger.warning(
                "Trodden dropped %d of %d reports. %s", self.dropped, self._numbered, self._trouble
            )

    def _trim(self) -> bool:
        before = self.dropped
        while self._waiting and (
            len(self._waiting) + len(self._flying) > self._capacity or self._bytes > WAITING_BYTES
        ):
            self._bytes -= len(self._waiting.popleft().body)
            self.dropped += 1
        return self.dropped > before

    def _work(self) -> None:
        self._hurry.wait(GATHER_SECONDS)
        pause = FIRST_PAUSE
        while self._take():
            self._hurry.clear()
            if self._deliver():
                pause = FIRST_PAUSE
            elif self._flushers:
                time.sleep(FIRST_PAUSE)
            else:
                # Its own generator, since a draw from the shared one would upset a seeded program.
                self._hurry.wait(pause * random.SystemRandom().uniform(0.5, 1))
                pause = min(2 * pause, LONGEST_PAUSE)

    def _take(self) -> bool:
        with self._changed:
            hurried = self._flushers or len(self._waiting) >= min(BATCH, self._capacity / 2)
            size = 0
            taken: list[Report] = []
            while self._waiting and len(taken) < self._batch and size < BATCH_BYTES:
                taken.append(self._waiting.popleft())
                size += len(taken[-1].body)
            if not hurried or len({report.task for report in taken}) <= TASKS_APART:
                self._waiting.extendleft(other for other in reversed(taken) if other.task != taken[0].task)
                taken = [report for report in taken if report.task == taken[0].task]
            self._flying = taken
            self._bytes -= sum(len(report.body) for report in taken)
            self._sending = bool(self._flying)
            return self._sending

    def _deliver(self) -> bool:
        """Sends the batch that was taken, and puts back what must go again. False if the server is away."""
        batch, reached = list(self._flying), True
        try:
            body = b"[%b]" % b",".join(report.body for report in batch)
            task = batch[0].task if len({report.task for report in batch}) == 1 else ""
            receipt = self._connection.send("POST", "/v1/outcomes", body, SEND_TIMEOUT, task)
            if not (isinstance(receipt, dict) and "accepted" in receipt):
                raise Unavailable("The answer to the reports is not Trodden's. Check the url.")
            batch, self._batch = [], min(2 * self._batch, BATCH)
        except Refused as refusal:
            if lacks_newer_fields(refusal) and (plain := list(map(_for_older_server, batch))) != batch:
                batch = plain
            else:
                # Smaller batches find an item that was not named, and make a run of bad ones cheap.
                self._batch = max(len(batch) // 2, 1)
                self._set_aside(batch, refusal)
        except Exception as error:
            self._trouble, reached = str(error), False
        with self._changed:
            if batch and not self._closed:
                self._waiting = deque(sorted([*batch, *self._waiting]))
                self._bytes += sum(len(report.body) for report in batch)
            self._flying = []
            self._failures += not reached
            self._changed.notify_all()
        if not (reached or self._closed):
            self._warnings.warn("Trodden's reports are kept, to be sent again. %s", self._trouble)
        return reached

    def _set_aside(self, batch: list[Report], refusal: Refused) -> None:
        """An array is refused whole, so its bad item is mended or taken out."""
        index = 0 if len(batch) == 1 else refusal._index
        if index is None or index not in range(len(batch)):
            return
        report = batch.pop(index)
        outcome, faulty = json.loads(report.body), _DISPENSABLE.match(refusal.detail)
        detail = refusal.detail.removeprefix(f"[{index}].")
        if faulty and outcome.pop(faulty[1], None) is not None:
            batch.insert(index, report._replace(body=encode(outcome)))
            self._warnings.warn("Trodden sends a report again without the field at fault. %s", detail)
        elif refusal.type == "conflict":
            self._warnings.warn("Trodden keeps the first of two reports with one id. %s", detail)
        else:
            with self._changed:
                self.dropped += 1
            self._trouble = f"The server refused one: {detail}"
            self._warnings.warn("Trodden dropped a report for %.200r: %s", outcome["task"], detail)
