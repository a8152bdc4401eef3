"""For a task whose runs make their path up as they go: its map, and the page of one of its runs."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Path as InPath
from starlette.requests import Request
from starlette.responses import Response

from trodden.advice.adviser import Adviser
from trodden.dashboard.charts.flow import Node, step_map
from trodden.dashboard.charts.lines import Chart, Curve, line_chart
from trodden.dashboard.charts.timeline import Timeline
from trodden.dashboard.formats import counted, percent
from trodden.dashboard.pages import page_router, render_task
from trodden.dashboard.run_patterns import END, OTHER, START, RunPatterns, context_filters
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.domain.reading import readable, run_of, shown
from trodden.evaluation.giving_up import Backtests
from trodden.http.parts import provide
from trodden.http.roles import READERS
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.storage import outcomes as store
from trodden.storage.database import Database
from trodden_learners.advice.history import steps_of

MAPPED_RUNS, FAILURES_LISTED = 1000, 5

router = page_router()


async def map_page(request: Request, task: HeldTask, glance: Json) -> Response:
    """Takes the place of the task's list of paths."""
    backtest = await provide(request, Backtests).backtest(task)
    key, value = request.query_params.get("key"), request.query_params.get("value", "")

    def view(state: TaskState) -> Json:
        timeline = Timeline(state)
        return state.record.large_memo(("map", key, value), lambda: _mapped(state, key, value)) | {
            "history": timeline.success_chart(),
            "window": timeline.success_window,
        }

    return await render_task(
        request, task.name, "open_ended/map.html", view=view, backtest=backtest, **glance
    )


def _mapped(state: TaskState, key: str | None, value: str) -> Json:
    latest = state.recent.newest(MAPPED_RUNS)
    filters = context_filters([run for _, run in latest])
    chosen = (key, value) if key is not None and value in filters.get(key, ()) else None
    if chosen:
        latest = [(seq, run) for seq, run in latest if run.context.get(chosen[0]) == value]
    patterns = RunPatterns([run for _, run in latest])
    nodes = {START: Node("start", note=counted(patterns.all.runs, "run"))}
    for step in patterns.steps:
        calls, failures = patterns.calls[step], patterns.failures[step]
        note = counted(calls, "call") + (f", {percent(failures / calls)} fail" if failures else "")
        nodes[step] = Node(step, step, note)
    if patterns.unmapped:
        nodes[OTHER] = Node(counted(patterns.unmapped, "other step"))
    nodes[END] = Node("end", note=f"{percent(patterns.all.success.mean)} end well")
    ribbons = [
        {"path": (nodes[before].label, nodes[after].label), "tally": tally}
        for (before, after), tally in patterns.transitions.items()
    ]
    return {
        "filters": filters,
        "chosen": chosen,
        "patterns": patterns,
        "diagram": step_map(nodes, {pair: tally.runs for pair, tally in patterns.transitions.items()}),
        "ribbons": ribbons,
        "failed": [(seq, run) for seq, run in reversed(latest) if not run.success][:FAILURES_LISTED],
    }


@router.get("/tasks/{task}/outcomes/{seq}", openapi_extra=READERS)
async def outcome_page(
    request: Request, task: TaskName, seq: Annotated[int, InPath(gt=0, lt=2**62)]
) -> Response:
    held = await provide(request, TaskCache).get(task)
    rows = await provide(request, Database).read(store.standing_outcomes, held.id, 1, seq - 1)
    if not rows or rows[0].seq != seq or not (outcome := readable(rows[0].body)):
        raise Problem(404, "not-found", "The task has no such outcome. It may have been retracted.")
    values: Json = {"outcome": shown(outcome, task), "chart": None}
    if run := run_of(outcome):
        (chances,), steps = await provide(request, Adviser).chances(task, [run]), steps_of(run)
        values |= {"chart": chance_chart(chances, held.state.settings.give_up_below), "steps": steps}
        values["chances"] = chances
    return await render_task(request, task, "open_ended/run.html", **values)


def chance_chart(chances: Sequence[Sequence[float]], give_up_below: float | None = None) -> Chart:
    """Of (mean, low, high), from before a run's first step to after its last."""
    means, lows, highs = zip(*chances, strict=True)
    series = [Curve("Chance", means, "accent", lows, highs)]
    if give_up_below:
        series.append(Curve("Give up below", [give_up_below] * len(chances), "poor"))
    return line_chart(range(len(chances)), series, x_label=lambda at: f"step {at:g}" if at else "start")
