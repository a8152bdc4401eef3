"""What the demo does: read the same invoices with Trodden and in a fixed order, and break a tool halfway."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from trodden.cli.demo.attachments import ATTACHMENTS
from trodden.cli.demo.due_dates import DUE_DATES
from trodden.cli.demo.invoice_tools import ParserRules, invoices
from trodden.cli.demo.orchestrator import JobResult, Orchestrator, in_order

JOBS = 480
# So many are done in the fixed order and only reported, as by a program that is new to Trodden.
WATCHED = 40
BREAK_AT = JOBS // 2
JOBS_PER_FRAME = 4
# The figures shown as it goes are over this many of the latest jobs.
RECENT = 20
SIDE_TASKS = (DUE_DATES, ATTACHMENTS)

_PLAIN = ["utf-8", "strip-banner", "sniff-csv", "us-numbers"]
_BY_LOCALE = ["detect-encoding", "strip-banner", "sniff-csv", "locale-numbers"]
_BY_GUESS = ["detect-encoding", "strip-banner", "sniff-csv", "guess-numbers"]
TRODDEN, FIXED, STUDIED = "Trodden", "fixed order", "studied order"
ORDERS = {
    # As fallbacks grow in a program: the plain case, and then ever more lenient tools.
    FIXED: [_PLAIN, _BY_LOCALE, _BY_GUESS],
    # The same paths, as someone who had measured them on these files would put them.
    STUDIED: [_BY_LOCALE, _BY_GUESS, _PLAIN],
}


def success_rate(jobs: Sequence[JobResult]) -> float:
    return fmean(attempts[-1].success for attempts in jobs)


def mean_attempts(jobs: Sequence[JobResult]) -> float:
    return fmean(map(len, jobs))


@dataclass
class DemoState:
    """All that the screen shows."""

    task: str
    path_count: int
    # The same jobs, as Trodden and each of the orders did them.
    arms: dict[str, list[JobResult]] = field(default_factory=lambda: {arm: [] for arm in (TRODDEN, *ORDERS)})
    paths: list[dict[str, Any]] = field(default_factory=list)
    side_jobs: dict[str, list[JobResult]] = field(default_factory=dict)
    # The tool that was broken, once it is.
    broken: str | None = None

    @property
    def jobs(self) -> list[JobResult]:
        return self.arms[TRODDEN]

    @property
    def caption(self) -> str:
        if len(self.jobs) <= WATCHED:
            return "Watching a program read messy invoices with a fixed order of fallbacks."
        if not self.broken:
            return f"Trodden now chooses each attempt, among {self.path_count} paths, from outcomes alone."
        return f"Broke {self.broken} by cutting its rules file short. Trodden is not told."

    def recent_uses(self, tool: str) -> int:
        return sum(tool in attempts[0].path for attempts in self.jobs[-RECENT:])


def run_scenario(orchestrator: Orchestrator, folder: Path, random: Random) -> Iterator[DemoState]:
    """Does the work, and pauses after every few jobs."""
    rules = ParserRules(folder)
    main = invoices(rules)
    for workload in (main, *SIDE_TASKS):
        orchestrator.declare(workload)
    state = DemoState(main.task, prod(map(len, main.stages)))
    for number in range(JOBS):
        if number == BREAK_AT:
            state.broken = max(ParserRules.DEFAULTS, key=state.recent_uses)
            rules.truncate(state.broken)
        job = main.new_job(random)
        for name, order in ORDERS.items():
            state.arms[name].append(in_order(main, order, job))
        if number < WATCHED:
            state.jobs.append(state.arms[FIXED][-1])
            orchestrator.show(main, job, state.jobs[-1])
        else:
            state.jobs.append(orchestrator.work(main, job))
        if (number + 1) % JOBS_PER_FRAME == 0:
            for side in SIDE_TASKS:
                state.side_jobs.setdefault(side.task, []).append(
                    orchestrator.work(side, side.new_job(random))
                )
            state.paths = orchestrator.paths(main)
            yield state
