"""Answering an agent in the middle of its run. Nothing is stored."""

import random
from collections.abc import Sequence

from trodden.advice.schemas import RunSoFar
from trodden.advice.wording import why
from trodden.domain.distil.facts import signature
from trodden.domain.errors import unknown_task
from trodden.domain.fields import Json
from trodden.domain.outcome import StepReport
from trodden.recommend.recommender import DATABASE_AWAY, UNSTORED
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.storage.database import Database
from trodden.text.reader import TextReader
from trodden_learners.advice.history import Step, steps_of
from trodden_learners.advice.model import RunModel
from trodden_learners.advice.states import OPEN_ERRORS
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Run
from trodden_learners.features.text import with_features

LAGGING = "The task's history is still being read, so this rests on part of it."
ALL_BLOCKED = "Every step that could be taken is blocked."


class Adviser:
    def __init__(self, database: Database, tasks: TaskCache, shared: GlobalState, texts: TextReader) -> None:
        self._database, self._tasks, self._shared, self._texts = database, tasks, shared, texts

    async def advise(self, ask: RunSoFar) -> Json:
        """The answer of POST /v1/next."""
        features = await self._texts.features(ask.task, ask.text, ask.embedding)
        context = with_features(ask.context or {}, features)
        task = await self._tasks.find(ask.task)
        if task is None and ask.tools is None:
            raise unknown_task(ask.task)
        task = task or self._tasks.blank(UNSTORED, ask.task)
        slot, reports = await task.learners.get(RunModel.name), ask.steps or []

        def answer() -> Json:
            model, steps = slot.holding(RunModel), _steps(reports)
            blocked, threshold = self._shared.blocks.steps_in(task.name), task.state.settings.give_up_below
            advice = model.advise(steps, context, ask.user, ask.tools, blocked, threshold)
            (drawn,) = random.choices(advice.moves, [move.probability for move in advice.moves])
            warnings = {
                LAGGING: task.learners.lags(slot),
                DATABASE_AWAY: self._database.away,
                ALL_BLOCKED: bool(ask.tools) and blocked.issuperset(ask.tools or ()),
            }
            return {
                "step": drawn.step,
                "options": [move._asdict() | {"success": move.success._asdict()} for move in advice.moves],
                "success": advice.success._asdict(),
                "give_up": advice.give_up,
                "why": why(advice, drawn, model.runs, threshold),
                "warnings": [warning for warning, applies in warnings.items() if applies],
            }

        return await task.run(("next", len(reports).bit_length(), len(ask.tools or ()).bit_length()), answer)

    async def chances(self, name: str, runs: Sequence[Run]) -> list[list[Estimate]]:
        """For each run, its chance before its first step and after each of `steps_of(run)`.

        These are today's estimates, so a run that is in the log has had a small say in its own.
        """
        task = await self._tasks.get(name)
        slot = await task.learners.get(RunModel.name)

        async def of(run: Run) -> list[Estimate]:
            return await task.run(
                ("chances", len(run.path).bit_length()),
                lambda: slot.holding(RunModel).chances(steps_of(run), run.context, run.user),
            )

        return [await of(run) for run in runs]


def _steps(reports: Sequence[StepReport]) -> list[Step]:
    """As `verdicts_of` reads them. Distilling is slow, so it is spared the errors that no state shows."""
    steps = [
        Step(each.name, bool(each.error) if each.success is None else not each.success) for each in reports
    ]
    latest = {step.name: at for at, step in enumerate(steps)}
    for at in sorted(at for at in latest.values() if steps[at].failed and reports[at].error)[-OPEN_ERRORS:]:
        steps[at] = steps[at]._replace(error=signature(reports[at].error or ""))
    return steps
