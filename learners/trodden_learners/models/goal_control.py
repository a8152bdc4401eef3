"""Holding a task to its goal by feedback. Each part of the goal has a balance: how far ahead of it the jobs
so far are. The balance of successes sets a price on cost; the others set what a request may spend."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.goal import SLOW_SHARE, Goal
from trodden_learners.core.run import Path, Run, path_of

LATEST_ATTEMPTS = 500
# Prices are in successes for the cost of an average path.
FIRST_PRICE, LEAST_PRICE, MOST_PRICE = 0.08, 0.003, 30.0
# The price rises by this share for each success in hand, and by more while the task is young.
GAIN, EARLY_GAIN = 0.025, 0.2
# A balance that lasts passes into the price over so many jobs, which brings the balance back to nothing.
SETTLING_JOBS = 2000
# A larger shortfall is written off, so that an outage is not paid for without end.
MOST_SHORTFALL = 150.0
# With this share of attempts on the cheapest paths, a higher price saves nothing.
THRIFTY, THRIFT_RUNS = 0.9, 30
# The limits are aimed at with some room: this share of `max_cost`, and this share of jobs too slow.
COST_AIM, SLOW_AIM = 0.98, 0.035
# An allowance grows by a factor of e for so many jobs' budgets in hand, or so many slow jobs.
COST_SPAN, SLOW_SPAN = 50.0, 3.0
MOST_CREDIT, MOST_DEBT = 1.0, 5.0
# A goal is called missed once the latest jobs are so many standard errors short of it.
MET_ERRORS, MISSED_ERRORS, JUDGED_EVERY, LEAST_JOBS = 2.0, 3.5, 10, 30


class Noted(NamedTuple):
    number: int
    # The number of its job's first attempt.
    job: int
    success: bool
    cost: float | None
    seconds: float | None


class Status(NamedTuple):
    met: bool | None = None
    success: float | None = None
    p95_ms: float | None = None
    cost: float | None = None
    jobs: int = 0


class GoalControl:
    def __init__(self, goal: Goal, earlier: Iterable[tuple[int, Run]] = ()) -> None:
        """Runs from before the goal was set are shown in its status, and are not made up for."""
        self.goal = goal
        self.noted: list[Noted] = []
        # Jobs that may go on, by their last attempt: the paths that failed, the job, and its seconds.
        self.open: dict[int, tuple[tuple[Path, ...], int, float]] = {}
        self.successes = self.costs = self.slow = self.thrift = 0.0
        self.log_price, self.jobs = math.log(FIRST_PRICE), 0
        # The task's own weight of cost, which `min_success` replaces.
        self.own_weight = 0.0
        # The parts that the latest jobs clearly miss.
        self.missed: list[str] = []
        for number, run in earlier:
            self._note(number, run)

    def add(self, number: int, run: Run, evidence: Evidence) -> None:
        self._book(run, self._note(number, run), 1)
        self.jobs += not run.tried
        if self.goal.min_success is not None:
            self._steer(run, evidence)
        if self.jobs % JUDGED_EVERY == 0:
            status, errors = self._measure()
            judged = errors.items() if status.jobs >= LEAST_JOBS else ()
            self.missed = [part for part, short in judged if short > MISSED_ERRORS]

    def remove(self, number: int, run: Run) -> None:
        kept = [each for each in self.noted if each.number != number]
        if len(kept) < len(self.noted):
            self.noted = kept
            self._book(run, 0.0, -1)

    def _note(self, number: int, run: Run) -> float:
        """Gives the seconds that the job had taken. Jobs that failed alike are taken as one another."""
        failed = tuple(attempt.path for attempt in run.tried)
        job, before = 0 if failed else number, 0.0
        if failed and (last := next((n for n in reversed(self.open) if self.open[n][0] == failed), None)):
            _, job, before = self.open.pop(last)
        if not run.success:
            self.open[number] = (*failed, run.path), job, before + (run.seconds or 0.0)
            if len(self.open) > LATEST_ATTEMPTS:
                del self.open[next(iter(self.open))]
        self.noted.append(Noted(number, job, run.success, run.cost, run.seconds))
        del self.noted[:-LATEST_ATTEMPTS]
        return before

    def _book(self, run: Run, before: float, sign: int) -> None:
        (floor, most_ms, most_cost), jobs = self.goal, not run.tried
        if floor is not None:
            self.successes = max(self.successes + sign * (run.success - floor * jobs), -MOST_SHORTFALL)
        if most_cost is not None and run.cost is not None:
            self.costs = _bounded(self.costs + sign * (COST_AIM * jobs - run.cost / most_cost) / COST_SPAN)
        if most_ms is not None and run.seconds is not None:
            turned_slow = before <= most_ms / 1000 < before + run.seconds
            self.slow = _bounded(self.slow + sign * (SLOW_AIM * jobs - turned_slow) / SLOW_SPAN)

    def _steer(self, run: Run, evidence: Evidence) -> None:
        cheapest = min(evidence.known_costs(), default=0.0)
        is_cheap = evidence.expected("cost", run.path) <= 1.1 * cheapest
        self.thrift += (is_cheap - self.thrift) / THRIFT_RUNS
        if self.successes > 0 and (self.thrift > THRIFTY or self.price >= MOST_PRICE):
            # Credit that buys nothing is not saved up, or a later fall would be let run until it was spent.
            self.successes -= min(self.successes, max(run.success - (self.goal.min_success or 0), 0))
        elif not run.tried:
            moved = self.log_price + GAIN * self.successes / SETTLING_JOBS
            self.log_price = min(max(moved, math.log(LEAST_PRICE)), math.log(MOST_PRICE))

    @property
    def price(self) -> float:
        return math.exp(self.log_price + (GAIN + EARLY_GAIN / math.sqrt(self.jobs + 25)) * self.successes)

    def cost_weight(self, evidence: Evidence) -> float:
        """A `max_cost` that binds also sets a price, so that a job tries its cheap paths first."""
        costs = evidence.known_costs()
        per_price = len(costs) / sum(costs) if any(costs) else 0.0
        own = self.own_weight if self.goal.min_success is None else self.price * per_price
        return max(own, FIRST_PRICE * (MOST_CREDIT - self.costs) * per_price) if self.goal.max_cost else own

    def allowances(self) -> tuple[float | None, float | None]:
        """For a job of the usual size: the cost that it may expect, and its chance of being too slow."""
        _, most_ms, most_cost = self.goal
        return most_cost and most_cost * COST_AIM * math.exp(self.costs), most_ms and SLOW_AIM * math.exp(
            self.slow
        )

    def status(self) -> Status:
        status, errors = self._measure()
        slow = status.p95_ms is not None and status.p95_ms > (self.goal.max_p95_ms or math.inf)
        met = not slow and all(short <= MET_ERRORS for short in errors.values())
        return status._replace(met=met) if status.jobs else status

    def _measure(self) -> tuple[Status, dict[str, float]]:
        """The latest jobs' figures, and by how many standard errors each part of the goal is missed."""
        jobs: dict[int, list[Noted]] = {each.number: [] for each in self.noted if each.job == each.number}
        for each in self.noted:
            jobs.get(each.job, []).append(each)
        if not jobs:
            return Status(), {}
        (floor, most_ms, most_cost), errors = self.goal, {}
        success = sum(any(each.success for each in job) for job in jobs.values()) / len(jobs)
        costs = [sum(each.cost or 0.0 for each in job) for job in jobs.values() if job[0].cost is not None]
        times = [
            1000 * sum(e.seconds or 0.0 for e in job) for job in jobs.values() if job[0].seconds is not None
        ]
        if floor is not None:
            errors["min_success"] = _errors_over(1 - success, 1 - floor, len(jobs))
        if most_ms is not None and times:
            errors["max_p95_ms"] = _errors_over(
                sum(t > most_ms for t in times) / len(times), SLOW_SHARE, len(times)
            )
        cost = sum(costs) / len(costs) if costs else None
        if most_cost is not None and cost is not None:
            errors["max_cost"] = (cost - most_cost) / (
                float(np.std(costs)) / math.sqrt(len(costs)) + 1e-9 * most_cost
            )
        p95 = round(sorted(times)[math.ceil(len(times) * (1 - SLOW_SHARE)) - 1], 6) if times else None
        return Status(None, success, p95, cost, len(jobs)), errors

    def dump(self) -> dict[str, Any]:
        return {
            "goal": tuple(self.goal),
            "own_weight": self.own_weight,
            "noted": list(map(tuple, self.noted)),
            "open": list(self.open.items()),
            "marks": [
                self.successes,
                self.costs,
                self.slow,
                self.thrift,
                self.log_price,
                self.jobs,
                self.missed,
            ],
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> "GoalControl":
        self = cls(Goal(*state["goal"]))
        self.own_weight = state["own_weight"]
        self.noted = list(map(Noted._make, state["noted"]))
        self.open = {n: (tuple(map(path_of, paths)), job, time) for n, (paths, job, time) in state["open"]}
        self.successes, self.costs, self.slow, self.thrift, self.log_price, self.jobs, self.missed = state[
            "marks"
        ]
        return self


def _bounded(balance: float) -> float:
    return min(max(balance, -MOST_DEBT), MOST_CREDIT)


def _errors_over(share: float, most: float, jobs: int) -> float:
    return (share - most) / math.sqrt(max(most * (1 - most), 1e-9) / jobs)
