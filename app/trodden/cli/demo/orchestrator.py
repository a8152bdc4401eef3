"""The loop that any orchestrator runs: ask for a path, run it, report it, and after a failure ask again."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from trodden.cli.demo.workload import Job, Workload
from trodden.cli.remote import ServerRefusal

# Far below the default, so that K moves within a short demo.
K_WINDOW = 100
ATTEMPTS = 3


@dataclass(frozen=True)
class PathResult:
    path: Sequence[str]
    steps: list[dict[str, Any]]
    # Why it failed; None if it worked.
    fault: str | None

    @property
    def success(self) -> bool:
        return self.fault is None

    def as_tried(self) -> dict[str, Any]:
        if (error := self.steps[-1]["error"]) is None:
            return {"path": self.path}
        return {"path": self.path, "failed_step": len(self.steps) - 1, "error": error}


# A job's attempts, in order. It succeeded if the last did.
JobResult = list[PathResult]


def run_path(workload: Workload, path: Sequence[str], job: Job) -> PathResult:
    value: object = job.content
    steps: list[dict[str, Any]] = []
    for name in path:
        started, error = time.perf_counter(), None
        try:
            value = workload.tools[name](value, job.context)
        except Exception as raised:
            # A decoding error's full text holds a position, which would make each one look different.
            error = f"{type(raised).__name__}: {getattr(raised, 'reason', raised)}"
        latency_ms = round((time.perf_counter() - started) * 1000, 3)
        steps.append({"name": name, "success": error is None, "latency_ms": latency_ms, "error": error})
        if error is not None:
            return PathResult(path, steps, f"{name}: {error}")
    if value == job.truth:
        return PathResult(path, steps, None)
    # Some step was wrong, but which is unknown, so none gets credit or blame.
    return PathResult(path, [step | {"success": None} for step in steps], "no error, but a wrong result")


def in_order(workload: Workload, order: Sequence[Sequence[str]], job: Job) -> JobResult:
    """Without Trodden: each path in turn, until one works."""
    attempts: JobResult = []
    for path in order:
        attempts.append(run_path(workload, path, job))
        if attempts[-1].success:
            break
    return attempts


def _about(workload: Workload, job: Job) -> dict[str, Any]:
    return {"task": workload.task, "context": job.context, "job": uuid.uuid4().hex}


class Orchestrator:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def declare(self, workload: Workload) -> None:
        settings = {"stages": workload.stages, "k_window": K_WINDOW, "attempts": ATTEMPTS}
        self._call("PUT", f"/v1/tasks/{workload.task}", settings | {"baseline": workload.baseline})

    def work(self, workload: Workload, job: Job) -> JobResult:
        ask = _about(workload, job)
        attempts: JobResult = []
        while True:
            tried = [attempt.as_tried() for attempt in attempts]
            decision = self._call("POST", "/v1/recommend", ask | {"tried": tried})
            if attempts and decision["give_up"]:
                return attempts
            attempts.append(attempt := run_path(workload, decision["path"], job))
            self._report(attempt, {"decision_id": decision["decision_id"]})
            if attempt.success:
                return attempts

    def show(self, workload: Workload, job: Job, attempts: JobResult) -> None:
        """Reports a job that was done without asking."""
        about = _about(workload, job)
        for number, attempt in enumerate(attempts):
            tried = [earlier.as_tried() for earlier in attempts[:number]]
            self._report(attempt, about | {"path": attempt.path, "tried": tried})

    def _report(self, attempt: PathResult, about: dict[str, Any]) -> None:
        latency_ms = round(sum(step["latency_ms"] for step in attempt.steps), 3)
        outcome = {"success": attempt.success, "steps": attempt.steps, "latency_ms": latency_ms}
        self._call("POST", "/v1/outcomes", about | outcome)

    def paths(self, workload: Workload) -> list[dict[str, Any]]:
        """The paths that have been run, highest K first."""
        listed = self._call("GET", f"/v1/tasks/{workload.task}/paths?limit=1000")
        return sorted(listed["items"], key=lambda path: -path["k"])

    def _call(self, method: str, target: str, body: object = None) -> Any:
        response = self._http.request(method, target, json=body)
        if not response.is_success:
            raise ServerRefusal(response)
        return response.json()
