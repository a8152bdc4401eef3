"""Putting load on a server with wrk."""

import json
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks.speed.workload import Workload
from tests.support.api import Api

CONNECTIONS = 32
SCRIPT = Path(__file__).with_name("requests.lua")


class Speed(NamedTuple):
    per_second: float
    median_ms: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.per_second:7,.0f}/s  median {self.median_ms:6.2f} ms  p99 {self.p99_ms:6.2f} ms"


def measure(url: str, mode: str, lines: Iterable[str], seconds: int, connections: int = CONNECTIONS) -> Speed:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{line}\n" for line in lines)
        file.flush()
        wrk = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", str(SCRIPT), url]
        output = subprocess.check_output([*wrk, "--", mode, file.name, uuid.uuid4().hex], text=True)
    requests, microseconds, median, p99, failed = map(float, output.partition("RESULT")[2].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {url} failed, so the figures would mean nothing")
    return Speed(requests / microseconds * 1e6, median / 1000, p99 / 1000)


def questions(workload: Workload, task: str, contexts: int = 5000) -> list[str]:
    """With thousands of contexts, no cache can answer them."""
    queries = ({"task": task, "context": json.dumps(workload.context())} for _ in range(contexts))
    return [f"/v1/recommend?{urlencode(query)}" for query in queries]


def seconds_until_learned(api: Api, task: str) -> float:
    """An answer waits for a learner that is a little behind its log, and warns of one that is far behind."""
    began = time.perf_counter()
    while any("still reading" in warning for warning in api.recommend(task)["warnings"]):
        time.sleep(0.05)
    # The warning may have ended just after that request chose not to wait.
    api.recommend(task)
    return time.perf_counter() - began
