"""Draws the demo: live in 80 by 24 characters on a terminal, and as plain lines elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from trodden.cli.demo.scenario import BREAK_AT, RECENT, RUNS, RUNS_PER_FRAME, DemoState, success_rate
from trodden.cli.output import path_text

BLOCKS = " ▁▂▃▄▅▆▇█"
CHART_ROWS = 3
FRAMES_PER_COLUMN = 2
LABEL_WIDTH = 17
BREAK_COLUMN = BREAK_AT // RUNS_PER_FRAME // FRAMES_PER_COLUMN
PATHS_SHOWN = 3


@contextmanager
def screen(console: Console) -> Iterator[Callable[[DemoState], None]]:
    if not console.is_interactive or console.options.ascii_only:
        yield lambda state: _print_lines(console, state)
        return
    with Live(console=console, auto_refresh=False) as live:
        yield lambda state: live.update(frame(state), refresh=True)


def _print_lines(console: Console, state: DemoState) -> None:
    runs = len(state.attempts)
    if runs - RUNS_PER_FRAME in (0, BREAK_AT):
        console.out(state.caption)
    if runs % RECENT == 0:
        leader = state.paths[0]
        figures = f"run {runs:3}  success {state.rates[-1]:4.0%}  K {leader['k']:.2f}"
        console.out(f"{figures}  {leader['band']:9}  {path_text(leader['path'])}")


def frame(state: DemoState) -> Group:
    fault = next((attempt.fault for attempt in reversed(state.attempts) if attempt.fault), "none yet")
    others = ", ".join(
        f"{task} {success_rate(attempts[-2 * RECENT :]):.0%}"
        for task, attempts in state.side_attempts.items()
    )
    success = ["Success", f"{state.rates[-1]:.0%}", f"last {RECENT} runs"]
    traffic = ["K", f"{state.ks[-1]:.2f} {state.paths[0]['band']}", "top path's share"]
    return Group(
        Text.assemble((state.task, "bold"), f"  run {len(state.attempts)} of {RUNS}"),
        Text(state.caption, "yellow" if state.broken else "cyan"),
        Text(" " * (LABEL_WIDTH + 1 + BREAK_COLUMN) + "▼ tool broken" if state.broken else "", "red"),
        *_chart(success, state.rates, "green"),
        Text(),
        *_chart(traffic, state.ks, "blue"),
        Text(),
        _paths(state),
        Text(f"Last failure: {fault}", "dim", no_wrap=True, overflow="ellipsis"),
        Text(f"Also learning: {others}", "dim", no_wrap=True, overflow="ellipsis"),
    )


def _chart(labels: Sequence[str], shares: Sequence[float], colour: str) -> Iterator[Text]:
    columns = shares[FRAMES_PER_COLUMN - 1 :: FRAMES_PER_COLUMN]
    for row, (label, style) in enumerate(zip(labels, ["bold", colour, "dim"], strict=True)):
        floor = CHART_ROWS - 1 - row
        bars = "".join(BLOCKS[min(max(round((share * CHART_ROWS - floor) * 8), 0), 8)] for share in columns)
        yield Text.assemble(
            (label.ljust(LABEL_WIDTH), style), ("│", "dim"), (bars, colour), no_wrap=True, overflow="crop"
        )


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
