"""The loop that any orchestrator runs: ask for a path, run it, report how it went."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from trodden.cli.demo.workload import Job, Workload
from trodden.cli.remote import ServerRefusal

# Far below the default, so that K moves within a short demo.
K_WINDOW = 100


@dataclass(frozen=True)
class PathResult:
    path: Sequence[str]
    steps: list[dict[str, Any]]
    # Why it failed; None if it worked.
    fault: str | None

    @property
    def success(self) -> bool:
        return self.fault is None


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


class Orchestrator:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def declare(self, workload: Workload) -> None:
        self._call("PUT", f"/v1/tasks/{workload.task}", {"stages": workload.stages, "k_window": K_WINDOW})

    def work(self, workload: Workload, job: Job) -> PathResult:
        decision = self._call("POST", "/v1/recommend", {"task": workload.task, "context": job.context})
        attempt = run_path(workload, decision["path"], job)
        outcome = {
            "decision_id": decision["decision_id"],
            "success": attempt.success,
            "steps": attempt.steps,
            "latency_ms": round(sum(step["latency_ms"] for step in attempt.steps), 3),
        }
        self._call("POST", "/v1/outcomes", outcome)
        return attempt

    def paths(self, workload: Workload) -> list[dict[str, Any]]:
        """The paths that have been run, highest K first."""
        listed = self._call("GET", f"/v1/tasks/{workload.task}/paths?limit=1000")
        return sorted(listed["items"], key=lambda path: -path["k"])

    def _call(self, method: str, target: str, body: object = None) -> Any:
        response = self._http.request(method, target, json=body)
        if not response.is_success:
            raise ServerRefusal(response)
        return response.json()
