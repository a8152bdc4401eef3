"""The process that evaluates: it reads a job, and writes lines of progress and then the report."""

import os
import sys
import time
from collections.abc import Iterator

import orjson
from sqlalchemy import Engine, select

from trodden.domain.entries import OUTCOME
from trodden.domain.fields import Json
from trodden.domain.reading import readable
from trodden.domain.settings import Settings
from trodden.evaluation.report import evaluate
from trodden.evaluation.schemas import EvaluationRequest
from trodden.storage.engines import open_engine, parse_url
from trodden.storage.outcomes import standing_outcomes
from trodden.storage.tables import log

MAX_OUTCOMES = 250_000
PAGE = 5000
PROGRESS_SECONDS = 0.5
# Reading the log is taken to be this part of the work.
READING = 0.2


class Progress:
    def __init__(self) -> None:
        self._told_at = 0.0

    def tell(self, share: float) -> None:
        """If the server has gone, this write fails and ends the process."""
        if time.monotonic() - self._told_at >= PROGRESS_SECONDS:
            self._told_at = time.monotonic()
            _send({"progress": round(min(share, 1.0), 4)})


def _send(line: Json) -> None:
    sys.stdout.buffer.write(orjson.dumps(line) + b"\n")
    sys.stdout.flush()


def _start_of_window(engine: Engine, task_id: int, end: int) -> int:
    """The `seq` after which the latest MAX_OUTCOMES lie; 0 if that is all of them."""
    standing = (log.c.task_id == task_id, log.c.seq <= end, log.c.kind == OUTCOME, ~log.c.retracted)
    query = select(log.c.seq).where(*standing).order_by(log.c.seq.desc()).offset(MAX_OUTCOMES).limit(1)
    with engine.connect() as connection:
        return connection.scalar(query) or 0


def _outcomes(engine: Engine, task_id: int, start: int, end: int, progress: Progress) -> Iterator[Json]:
    after = start
    while after < end:
        # A transaction for each page, so that none stays open for long.
        with engine.connect() as connection:
            rows = standing_outcomes(connection, task_id, PAGE, after)
        yield from filter(None, (readable(row.body) for row in rows if row.seq <= end))
        after = rows[-1].seq if rows else end
        progress.tell(READING * (after - start) / (end - start))


def main() -> None:
    if hasattr(os, "nice"):
        # Recommendations come first.
        os.nice(19)
    job, progress = orjson.loads(sys.stdin.buffer.read()), Progress()
    engine = open_engine(parse_url(job["database"]))
    start = _start_of_window(engine, job["task_id"], job["seq"])
    report = evaluate(
        _outcomes(engine, job["task_id"], start, job["seq"], progress),
        Settings(job["settings"]),
        EvaluationRequest.model_validate(job["request"]),
        lambda share: progress.tell(READING + (1 - READING) * share),
    )
    if start:
        report["warnings"].append(f"Only the latest {MAX_OUTCOMES:,} outcomes were read.")
    _send(report)


if __name__ == "__main__":
    main()
