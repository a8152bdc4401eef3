"""Draws the demo: live in 80 by 24 characters on a terminal, and as plain lines elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from trodden.cli.demo.orchestrator import ATTEMPTS, JobResult
from trodden.cli.demo.scenario import (
    BREAK_AT,
    FIXED,
    JOBS,
    JOBS_PER_FRAME,
    RECENT,
    TRODDEN,
    WATCHED,
    DemoState,
    mean_attempts,
    success_rate,
)
from trodden.cli.output import path_text

BLOCKS = " ▁▂▃▄▅▆▇█"
JOBS_PER_COLUMN = 8
LABEL_WIDTH = 17
PATHS_SHOWN = 2
COLOURS = {TRODDEN: "green", FIXED: "blue"}
STRETCHES = {
    "watching": slice(WATCHED),
    "choosing": slice(WATCHED, BREAK_AT),
    "tool broken": slice(BREAK_AT, JOBS),
    "in all": slice(JOBS),
}


class Measure(NamedTuple):
    title: str
    of: Callable[[Sequence[JobResult]], float]
    spelling: str
    # The top of its chart, and the chart's height.
    most: float
    rows: int


MEASURES = (
    Measure("Jobs done", success_rate, ".0%", 1, 2),
    Measure(f"Attempts for each job, of {ATTEMPTS} allowed", mean_attempts, ".2f", ATTEMPTS, 3),
)


@contextmanager
def screen(console: Console) -> Iterator[Callable[[DemoState], None]]:
    if not console.is_interactive or console.options.ascii_only:
        yield lambda state: _print_lines(console, state)
        return
    with Live(console=console, auto_refresh=False) as live:
        yield lambda state: live.update(frame(state), refresh=True)


def summary(state: DemoState) -> Iterator[str]:
    yield "Jobs done, and attempts for each:"
    yield " " * LABEL_WIDTH + "".join(f"{name:>14}" for name in STRETCHES)
    for arm, jobs in state.arms.items():
        yield arm.ljust(LABEL_WIDTH) + "".join(f"{_figures(jobs[part]):>14}" for part in STRETCHES.values())


def _figures(jobs: Sequence[JobResult]) -> str:
    return f"{success_rate(jobs):4.0%} in {mean_attempts(jobs):.2f}"


def _print_lines(console: Console, state: DemoState) -> None:
    count = len(state.jobs)
    if count - JOBS_PER_FRAME in (0, WATCHED, BREAK_AT):
        console.out(state.caption)
    if count % RECENT == 0:
        arms = "  ".join(f"{arm} {_figures(state.arms[arm][-RECENT:])}" for arm in COLOURS)
        console.out(f"job {count:3}  {arms}  {path_text(state.paths[0]['path'])}")


def frame(state: DemoState) -> Group:
    fault = next((attempts[0].fault for attempts in reversed(state.jobs) if attempts[0].fault), "none yet")
    others = ", ".join(
        f"{task} {success_rate(jobs[-2 * RECENT :]):.0%}" for task, jobs in state.side_jobs.items()
    )
    return Group(
        Text.assemble((state.task, "bold"), f"  job {len(state.jobs)} of {JOBS}, the same files for both"),
        Text(state.caption, "yellow" if state.broken else "cyan"),
        *(line for measure in MEASURES for line in _charts(state, measure)),
        Text(),
        _paths(state),
        Text(f"Last failure: {fault}", "dim", no_wrap=True, overflow="ellipsis"),
        Text(f"Also learning: {others}", "dim", no_wrap=True, overflow="ellipsis"),
    )


def _charts(state: DemoState, measure: Measure) -> Iterator[Text]:
    yield Text()
    title = measure.title.ljust(LABEL_WIDTH + 1 + BREAK_AT // JOBS_PER_COLUMN)
    yield Text.assemble((title, "bold"), ("▼ tool broken" if state.broken else "", "red"))
    for arm, colour in COLOURS.items():
        jobs = state.arms[arm]
        ends = range(JOBS_PER_COLUMN, len(jobs) + 1, JOBS_PER_COLUMN)
        heights = [measure.of(jobs[max(end - RECENT, 0) : end]) / measure.most * measure.rows for end in ends]
        label = f"{arm:12}{measure.of(jobs[-RECENT:]):>4{measure.spelling}}"
        for floor in reversed(range(measure.rows)):
            bars = "".join(BLOCKS[min(max(round((height - floor) * 8), 0), 8)] for height in heights)
            parts = (("" if floor else label).ljust(LABEL_WIDTH), colour), ("│", "dim"), (bars, colour)
            yield Text.assemble(*parts, no_wrap=True, overflow="crop")


def _paths(state: DemoState) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("K", justify="right", min_width=4)
    table.add_column("worked", justify="right", min_width=7)
    table.add_column("path", no_wrap=True, max_width=64)
    for path in state.paths[:PATHS_SHOWN]:
        table.add_row(
            f"{path['k']:.2f}", f"{path['successes']}/{path['runs']}", Text(path_text(path["path"]))
        )
    return table
