"""Transactions, run on threads so that the event loop never waits for the database."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Table, exc
from sqlalchemy.dialects import postgresql, sqlite

from trodden.domain.errors import unavailable
from trodden.storage.engines import CONNECTIONS, WATCHERS, SetupError, begin, describe, open_engine, parse_url
from trodden.storage.migrate import migrate

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Work = Callable[Concatenate[Connection, Arguments], Result]

MAX_WAITING = 2000
PATIENCE_SECONDS = 30
WATCH_PATIENCE_SECONDS = 10
# A database that has answered nothing for this long counts as away. With a poll's interval and two
# checks on top, callers know within three seconds.
SILENCE_SECONDS, CHECK_SECONDS = 2.5, 0.1
COMPLAINT_SECONDS = 10
NOT_ANSWERING = "The database is not answering."
_DEADLOCK = "40P01"

logger = logging.getLogger(__name__)


class Database:
    def __init__(self, url: str) -> None:
        """Opens the database and migrates it."""
        self.url = parse_url(url)
        self.embedded = self.url.drivername == "sqlite"
        self._threads = ThreadPoolExecutor(CONNECTIONS, "database")
        self._watchers = ThreadPoolExecutor(WATCHERS, "watcher")
        self._waiting: set[asyncio.Timeout] = set()
        # Set by the worker's poll.
        self.poll_failed = False
        self._unanswered_since: float | None = None
        self._answered_at = self._complain_at = 0.0
        # Older SQLite can corrupt its WAL when a write races a checkpoint on another connection.
        self._write_lock: AbstractContextManager[Any] = threading.Lock() if self.embedded else nullcontext()
        try:
            self._engine = open_engine(self.url)
            self._writer = self._engine.execution_options(writes=True)
            self.write_now(migrate)
        except (exc.DBAPIError, exc.ArgumentError, OSError) as error:
            raise SetupError(f"Cannot open the database {describe(self.url)}: {_cause(error)}") from None

    @property
    def silent(self) -> bool:
        """Whether it is frozen or cut off, so that a query would hang and not fail."""
        since = self._unanswered_since
        return since is not None and time.monotonic() - max(since, self._answered_at) > SILENCE_SECONDS

    @property
    def away(self) -> bool:
        return self.poll_failed or self.silent

    def close(self) -> None:
        for threads in (self._threads, self._watchers):
            threads.shutdown(wait=False, cancel_futures=True)
        self._engine.dispose()

    def read_now(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """`read`, on the caller's thread."""
        return self._transact(lambda connection: work(connection, *args, **kwargs), writes=False)

    def write_now(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """`write`, on the caller's thread."""
        with self._write_lock:
            return self._transact(lambda connection: work(connection, *args, **kwargs), writes=True)

    async def read(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await self._on_thread(lambda: self.read_now(work, *args, **kwargs))

    async def watch(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """A quick `read` that keeps this worker in step. It never queues behind requests."""

        def job() -> Result:
            # Timed on the thread, or a busy event loop would pass for a silent database.
            self._unanswered_since = self._unanswered_since or time.monotonic()
            try:
                return self.read_now(work, *args, **kwargs)
            finally:
                self._unanswered_since = None

        alarm = asyncio.create_task(self._end_waits_while_silent())
        try:
            return await self._run(self._watchers, job, WATCH_PATIENCE_SECONDS)
        finally:
            alarm.cancel()

    async def _end_waits_while_silent(self) -> None:
        """A write that is only slow is left alone, since the poll is answered meanwhile."""
        while True:
            # Twice, since after a pause of this process the answer may be there but not yet read.
            was_silent = self.silent
            await asyncio.sleep(CHECK_SECONDS)
            for wait in self._waiting if was_silent and self.silent else ():
                if not wait.expired():
                    wait.reschedule(0)

    async def write(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Runs `work(connection, …)` and commits; rolls back if it raises. It may be run twice."""
        return await self._on_thread(lambda: self.write_now(work, *args, **kwargs))

    def _transact(self, work: Callable[[Connection], Result], writes: bool, may_retry: bool = True) -> Result:
        with (self._writer if writes else self._engine).connect() as connection:
            try:
                begin(connection)
                result = work(connection)
            except exc.DBAPIError as error:
                # A pooled connection outlived a restart of the server, or lost a deadlock.
                # Either way, nothing was committed on it.
                undone = error.connection_invalidated or getattr(error.orig, "sqlstate", None) == _DEADLOCK
                if not (undone and may_retry):
                    raise
            else:
                # Also after a read: psycopg forgets its prepared statements on a rollback.
                connection.commit()
                self._answered_at = time.monotonic()
                return result
        return self._transact(work, writes, may_retry=False)

    async def _on_thread(self, job: Callable[[], Result]) -> Result:
        if len(self._waiting) >= MAX_WAITING:
            raise unavailable("Too many requests are waiting for the database.")
        if self.silent:
            raise unavailable(NOT_ANSWERING)
        return await self._run(self._threads, job, PATIENCE_SECONDS)

    async def _run(self, threads: ThreadPoolExecutor, job: Callable[[], Result], patience: float) -> Result:
        wait = asyncio.timeout(patience)
        try:
            async with wait:
                self._waiting.add(wait)
                return await asyncio.get_running_loop().run_in_executor(threads, job)
        except (exc.DBAPIError, exc.TimeoutError, TimeoutError) as error:
            if isinstance(error, exc.IntegrityError | exc.DataError | exc.ProgrammingError):
                raise
            # A full disk or a read-only standby fails only writes, and would otherwise leave no trace.
            if (now := time.monotonic()) >= self._complain_at:
                self._complain_at = now + COMPLAINT_SECONDS
                logger.warning("The database failed: %s", _cause(error))
            raise unavailable(NOT_ANSWERING) from error
        finally:
            self._waiting.discard(wait)


def _cause(error: Exception) -> str:
    """The first line only, since the rest can quote a row."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0] or "no answer in time"


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)
