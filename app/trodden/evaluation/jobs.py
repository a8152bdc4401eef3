"""Running evaluations: each in a process of its own at low priority, and only a few at once."""

import asyncio
import contextlib
import logging
import os
import sys
from collections.abc import AsyncGenerator, Mapping

import orjson

from trodden.domain.errors import unavailable
from trodden.domain.fields import Json
from trodden.evaluation.schemas import EvaluationRequest
from trodden.runtime.held_task import HeldTask
from trodden.runtime.suggestions import Suggestions
from trodden.storage.database import Database
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path

MAX_RUNNING, MAX_WAITING = 2, 6
# Progress is told this often even if it stands still, so that nothing takes the evaluation for dead.
PROGRESS_SECONDS = 1
MAX_REPORT_BYTES = 64 * 2**20
MIN_DECISIONS, MISSING_GAP = 20, 0.05

logger = logging.getLogger(__name__)


class Evaluations:
    def __init__(self, database: Database, suggestions: Suggestions) -> None:
        self._database, self._suggestions = database, suggestions
        self._running = asyncio.Semaphore(MAX_RUNNING)
        self.admitted = 0

    async def evaluate(self, task: HeldTask, request: EvaluationRequest) -> AsyncGenerator[Json, None]:
        """Yields `{"progress": share}` repeatedly, and last the report. A refusal comes first."""
        if self.admitted >= MAX_RUNNING + MAX_WAITING:
            raise unavailable(f"{self.admitted} evaluations are running or waiting, which is the limit.")
        self.admitted += 1
        latest: Json = {"progress": 0.0}
        job = None
        try:
            suggested = (await self._suggestions.of([task.id]))[task.id]
            lopsided = await task.read(lambda state: uneven_reporting(suggested, state.answered))
            job = asyncio.create_task(self._run(task, request, latest))
            while not job.done():
                yield dict(latest)
                await asyncio.wait([job], timeout=PROGRESS_SECONDS)
            report = job.result()
            yield {"task": task.name} | report | {"warnings": [*lopsided, *report["warnings"]]}
        finally:
            self.admitted -= 1
            if job is not None:
                job.cancel()

    async def _run(self, task: HeldTask, request: EvaluationRequest, latest: Json) -> Json:
        async with self._running:
            job = {
                "database": self._database.url.render_as_string(hide_password=False),
                "task_id": task.id,
                "seq": task.state.seq,
                "settings": task.state.settings.stored,
                "request": request.model_dump(),
            }
            pipe = asyncio.subprocess.PIPE
            # -P keeps the working directory's files from standing in for modules.
            command = (sys.executable, "-P", "-m", "trodden.evaluation.worker")
            one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=pipe, env=one_thread, limit=MAX_REPORT_BYTES
            )
            assert process.stdin is not None
            assert process.stdout is not None
            assert process.stderr is not None
            complaints = asyncio.create_task(process.stderr.read())
            try:
                # Not an argument, which anyone on the machine could read the password from.
                process.stdin.write(orjson.dumps(job))
                process.stdin.close()
                async for line in process.stdout:
                    message: Json = orjson.loads(line) if line.endswith(b"\n") else {}
                    if "items" in message:
                        return message
                    latest |= message
                logger.error("An evaluation failed: %s", (await complaints).decode(errors="replace")[-2000:])
                raise unavailable("The evaluation stopped early, and the server has logged why.")
            finally:
                complaints.cancel()
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()


def uneven_reporting(suggested: Mapping[Path, int], answered: Mapping[Path, int]) -> list[str]:
    """A warning, if one path's decisions are clearly reported less often than another's."""
    rates = {
        path: wilson(min(answered.get(path, 0), times), times)
        for path, times in suggested.items()
        if times >= MIN_DECISIONS
    }
    if not rates:
        return []
    worst, best = min(rates, key=lambda path: rates[path].high), max(rates, key=lambda path: rates[path].low)
    if rates[worst].high + MISSING_GAP >= rates[best].low:
        return []
    return [
        f"Outcomes go missing unevenly: {rates[worst].mean:.0%} of the decisions for {list(worst)} were "
        f"reported, and {rates[best].mean:.0%} of those for {list(best)}. "
        "If the missing runs failed, the estimates flatter the first."
    ]
