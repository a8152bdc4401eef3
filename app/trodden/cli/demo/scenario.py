"""What the demo does: learn, break the favourite number parser halfway, recover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from random import Random
from typing import Any

from trodden.cli.demo.attachments import ATTACHMENTS
from trodden.cli.demo.due_dates import DUE_DATES
from trodden.cli.demo.invoice_tools import ParserRules, invoices
from trodden.cli.demo.orchestrator import Orchestrator, PathResult

RUNS = 480
BREAK_AT = RUNS // 2
RUNS_PER_FRAME = 4
# The success rate shown is over this many of the latest runs.
RECENT = 20
SIDE_TASKS = (DUE_DATES, ATTACHMENTS)


def success_rate(attempts: Sequence[PathResult]) -> float:
    return sum(attempt.success for attempt in attempts) / len(attempts) if attempts else 0.0


@dataclass
class DemoState:
    """All that the screen shows."""

    task: str
    path_count: int
    attempts: list[PathResult] = field(default_factory=list)
    paths: list[dict[str, Any]] = field(default_factory=list)
    # One of each for every frame.
    rates: list[float] = field(default_factory=list)
    ks: list[float] = field(default_factory=list)
    side_attempts: dict[str, list[PathResult]] = field(default_factory=dict)
    # The tool that was broken, once it is.
    broken: str | None = None

    @property
    def caption(self) -> str:
        if not self.broken:
            return f"Learning which of {self.path_count} paths reads messy invoices, from outcomes alone."
        return f"Broke {self.broken} by cutting its rules file short. Trodden is not told."

    def recent_uses(self, tool: str) -> int:
        return sum(tool in attempt.path for attempt in self.attempts[-RECENT:])

    def summary(self) -> list[str]:
        before, after = self.attempts[:BREAK_AT], self.attempts[BREAK_AT:]
        wasted = sum(self.broken in attempt.path for attempt in after)
        return [
            f"Learning: {success_rate(before[:RECENT]):.0%} of the first {RECENT} runs worked, "
            f"and {success_rate(before[-100:]):.0%} of the 100 before the break.",
            f"Recovery: {wasted} of {len(after)} runs went to the broken tool, "
            f"and {success_rate(after[-100:]):.0%} of the last 100 worked.",
        ]


def run_scenario(orchestrator: Orchestrator, folder: Path, random: Random) -> Iterator[DemoState]:
    """Does the work, and pauses after every few runs."""
    rules = ParserRules(folder)
    main = invoices(rules)
    for workload in (main, *SIDE_TASKS):
        orchestrator.declare(workload)
    state = DemoState(main.task, prod(map(len, main.stages)))
    for run in range(RUNS):
        if run == BREAK_AT:
            state.broken = max(ParserRules.DEFAULTS, key=state.recent_uses)
            rules.truncate(state.broken)
        state.attempts.append(orchestrator.work(main, main.new_job(random)))
        side = SIDE_TASKS[run % len(SIDE_TASKS)]
        state.side_attempts.setdefault(side.task, []).append(orchestrator.work(side, side.new_job(random)))
        if (run + 1) % RUNS_PER_FRAME == 0:
            state.paths = orchestrator.paths(main)
            state.rates.append(success_rate(state.attempts[-RECENT:]))
            state.ks.append(state.paths[0]["k"])
            yield state
