"""Asking and reporting, and what they need across a fork and at exit. All that waits here blocks."""

import asyncio
import atexit
import os
import sys
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import quote

import httpx

from trodden_client import _cleaning as cleaning
from trodden_client._connection import Connection, encode
from trodden_client._errors import NEWER_FIELDS, Refused, TroddenError, Unavailable, lacks_newer_fields
from trodden_client._outbox import Outbox
from trodden_client._request import Json, PathRequest, Suggestion, suggestion_of
from trodden_client._standby import Standby
from trodden_client._warnings import Warnings

EXIT_SECONDS = 5.0
ASKING_THREADS = 16
# How long a task's `attempts` is kept, and a server is taken to be of an earlier release.
RECHECK_SECONDS = 60

Value = TypeVar("Value")


class Core:
    def __init__(self, address: httpx.URL, key: str, timeout: float, capacity: int) -> None:
        self._settings, self._capacity = (address, key, timeout), capacity
        self.warnings, self.standby = Warnings(), Standby()
        self._older_until = 0.0
        self._renew()
        # Now, and not on a thread that a fork could catch in the middle of an import.
        self.connection.open()
        _cores.add(self)

    def _renew(self) -> None:
        self.connection = Connection(*self._settings)
        self.outbox = Outbox(self.connection, self._capacity, self.warnings)
        # The event loop's own threads may all be busy with the caller's tools.
        self._threads = ThreadPoolExecutor(ASKING_THREADS, "trodden-ask")
        self.dropped_earlier = 0

    def after_fork(self) -> None:
        """The parent keeps its connections and sends its reports. Its locks may be held for ever here."""
        self.standby.renew_lock()
        self._renew()

    def close(self, timeout: float) -> None:
        """A run that ends later still reports, through new parts."""
        connection, outbox, threads, dropped = (
            self.connection,
            self.outbox,
            self._threads,
            self.dropped_earlier,
        )
        self._renew()
        outbox.close(timeout)
        self.dropped_earlier = dropped + outbox.dropped
        connection.close()
        threads.shutdown(wait=False)

    async def off_loop(self, blocking: Callable[[], Value]) -> Value:
        try:
            future = self._threads.submit(blocking)
        except RuntimeError:
            # Once the main thread has ended, no pool takes work.
            return blocking()
        return await asyncio.wrap_future(future)

    def attempts_set_by(self, task: str) -> int | None:
        """The task's own setting, unless that is the server's default of one."""
        attempts, read_at = self.standby.attempts_of(task)
        if time.monotonic() - read_at >= RECHECK_SECONDS:
            # Asking for a path comes next, and tells of whatever is wrong.
            with suppress(TroddenError, KeyError, TypeError, ValueError):
                target = f"/v1/tasks/{quote(task, safe='')}"
                attempts = int(self.connection.ask("GET", target, None, task)["attempts"])
            self.standby.note_attempts(task, attempts)
        return attempts if attempts > 1 else None

    def suggest(self, request: PathRequest) -> Suggestion:
        if time.monotonic() >= self._older_until:
            try:
                return self._suggest(request)
            except Refused as refusal:
                if not lacks_newer_fields(refusal):
                    raise
            self._older_until = time.monotonic() + RECHECK_SECONDS
        return request.judge(self._suggest(request.for_older_server()))

    def _suggest(self, request: PathRequest) -> Suggestion:
        try:
            answer = self._ask(request)
        except Refused as refusal:
            if refusal.status == 409:
                self.standby.note_refusal(request, refusal)
            path = request.default
            if refusal.type != "unknown-task" or path is None or not request.allows(path):
                raise
            return request.judge(
                Suggestion(task=request.task, path=path, why="The task is new.", source="default")
            )
        except Unavailable as error:
            cause = str(error)
        else:
            self.standby.note_answer(request, answer)
            return answer
        chosen = self.standby.choose(request, cause)
        if chosen is None:
            raise Unavailable(f"{cause} No known path fits; give `default` or `candidates` for such times.")
        self.warnings.warn("%s Until it answers, known paths are used.", cause)
        return request.judge(chosen)

    def _ask(self, request: PathRequest) -> Suggestion:
        answer = self.connection.ask("POST", "/v1/recommend", request.body(), request.task)
        try:
            return suggestion_of(answer)
        except (KeyError, TypeError):
            raise Unavailable("The answer is not Trodden's. Check the url.") from None

    def report(self, outcome: Json) -> None:
        """The id and the time are fixed here, so sending it twice is harmless."""
        if not outcome.get("cancelled"):
            self.standby.note_outcome(outcome["task"], outcome["path"], outcome["success"])
        if time.monotonic() < self._older_until:
            outcome = outcome | dict.fromkeys(NEWER_FIELDS)
        outcome = self._tidy(outcome) | {
            "steps": [self._tidy(step) for step in outcome.get("steps", ())],
            "at": (outcome.get("at") or datetime.now(UTC)).astimezone(UTC).isoformat(),
        }
        _exit_hook.watch()
        if not self.outbox.put(report := encode(outcome), outcome["task"]):
            # Another thread has just closed that outbox, and left a new one.
            self.outbox.put(report, outcome["task"])
        if _exit_hook.begun:
            self.close(EXIT_SECONDS)

    def _tidy(self, fields: Json) -> Json:
        tidied = dict(fields)
        for name, most in (("cost", cleaning.AMOUNT), ("latency_ms", cleaning.AMOUNT), ("reward", 1)):
            tidied[name] = cleaning.amount(fields.get(name), name, self.warnings, most)
        return {name: value for name, value in tidied.items() if value is not None}


class _ExitHook:
    """Sends what is left when the process ends."""

    def __init__(self) -> None:
        self.begun = False
        self._watched = 0
        atexit.register(self._end)

    def watch(self) -> None:
        # A multiprocessing child skips atexit, and forgets the finalizers from before it started.
        if self._watched != os.getpid() and "multiprocessing.util" in sys.modules:
            from multiprocessing.util import Finalize

            self._watched = os.getpid()
            Finalize(None, self._end, exitpriority=0)

    def _end(self) -> None:
        self.begun = True
        cores = list(_cores)
        # These belong to clients that were let go of with reports still to send.
        orphans = set(Outbox.living) - {core.outbox for core in cores}
        for core in cores:
            core.close(EXIT_SECONDS)
        for outbox in orphans:
            outbox.close(EXIT_SECONDS)


def _after_fork() -> None:
    Outbox.living.clear()
    for core in list(_cores):
        core.after_fork()


_cores: weakref.WeakSet[Core] = weakref.WeakSet()
_exit_hook = _ExitHook()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
