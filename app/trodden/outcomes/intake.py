"""The one way in. Outcomes from HTTP, files, traces and runs all pass through here."""

import time
from collections.abc import Awaitable, Callable, Sequence

from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.outcome import Outcome
from trodden.domain.report import Report, resolve
from trodden.domain.scope import EVERY_TASK, TaskScope
from trodden.outcomes.context_keys import ContextKeys
from trodden.runtime.executor import Executor
from trodden.runtime.global_state import GlobalState
from trodden.runtime.metrics import Metrics
from trodden.runtime.writer import Writer
from trodden.text.reader import Said, TextReader

# Where the size of the body is not known, an outcome is taken to have so many bytes.
USUAL_BYTES = 500


class Intake:
    def __init__(
        self,
        writer: Writer,
        executor: Executor,
        shared: GlobalState,
        context_keys: ContextKeys,
        texts: TextReader,
        signer: Signer,
        metrics: Metrics,
        reported_live: Callable[[str], Awaitable[None]],
    ) -> None:
        """`reported_live` is told of each task that has had outcomes other than by an import."""
        self._writer, self._executor, self._shared, self._context_keys = (
            writer,
            executor,
            shared,
            context_keys,
        )
        self._texts = texts
        self._signer, self._metrics, self._reported_live = signer, metrics, reported_live

    async def report(
        self,
        sent: Outcome | Sequence[Outcome],
        imported: bool = False,
        size: int = 0,
        scope: TaskScope = EVERY_TASK,
    ) -> Json:
        """Stores one outcome or a batch, whole or not at all, and returns the receipt."""
        outcomes = [sent] if isinstance(sent, Outcome) else sent
        if not outcomes:
            return {"accepted": 0, "duplicates": 0, "ids": []}
        size = size or USUAL_BYTES * len(outcomes)
        try:
            reports = await self._executor.sized(size, lambda: self._resolve(outcomes, imported, scope))
            await self._context_keys.check(
                [(report.task, report.outcome.get("context")) for report in reports]
            )
            await self._texts.settle(reports, [Said(each.text, each.embedding) for each in outcomes])
            accepted = await self._writer.write(reports, size)
        except Problem as problem:
            if isinstance(sent, Outcome) or problem.index is None:
                raise Problem(problem.status, problem.kind, problem.detail) from None
            raise problem.at_item(problem.index) from None
        self._metrics.accepted.inc(accepted)
        if accepted < len(reports):
            self._metrics.duplicates.inc(len(reports) - accepted)
        for task in () if imported else {report.task for report in reports}:
            await self._reported_live(task)
        ids = [report.outcome["id"] for report in reports]
        return {"accepted": accepted, "duplicates": len(reports) - accepted, "ids": ids}

    def _resolve(self, outcomes: Sequence[Outcome], imported: bool, scope: TaskScope) -> list[Report]:
        now, blocks = time.time(), self._shared.blocks
        reports = []
        for index, outcome in enumerate(outcomes):
            try:
                reports.append(resolve(outcome, self._signer, now, imported, scope))
            except Problem as problem:
                problem.index = index
                raise
            # An imported row without a time did not run just now, during today's outage.
            if not imported or outcome.at is not None:
                blocks.mark(reports[-1].task, reports[-1].outcome)
        return reports
