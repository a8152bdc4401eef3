"""What one task's heavy work does to a small task's recommendations and reports."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import count

import numpy as np
import orjson

from benchmarks.speed.workload import Json, Workload
from tests.support.servers import Postgres, Server

# The small task runs on a timetable, and a request that starts late is charged for that too.
PAUSE_SECONDS = 0.02
# What a row leaves to the background counts as well.
LEAST_SECONDS = 4

Work = Callable[[], object]


class Caller:
    def __init__(self, port: int) -> None:
        self._port = port
        self.rng = random.Random(0)

    def send(self, method: str, target: str, body: object = None, status: int = 200) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=600)) as connection:
            return exchange(connection, method, target, body, status)

    def report(self, body: object) -> Json:
        return orjson.loads(self.send("POST", "/v1/outcomes", body))

    def recommend(self, task: str, **fields: object) -> None:
        self.send("POST", "/v1/recommend", {"task": task, **fields})

    def agent_runs(self, task: str, runs: int, steps: int = 60, keys: int = 0) -> bytes:
        rng = self.rng
        return orjson.dumps(
            [
                {"task": task, "path": [f"tool{rng.randrange(100)}" for _ in range(steps)]}
                | {"success": rng.random() < 0.6, "context": {f"key{n}": rng.random() for n in range(keys)}}
                for _ in range(runs)
            ]
        )

    def make_live(self, task: str) -> None:
        self.report({"task": task, "path": ["tool0"], "success": True})
        self.recommend(task)


def exchange(connection: HTTPConnection, method: str, target: str, body: object, status: int = 200) -> bytes:
    connection.request(
        method, target, body if body is None or isinstance(body, bytes) else orjson.dumps(body)
    )
    response = connection.getresponse()
    text = response.read()
    assert response.status == status, (target, response.status, text[:300])
    return text


def first_answers(caller: Caller) -> Work:
    """first answers of two tasks of 2,500 different 60-step runs, then a correction"""
    first = [caller.report(caller.agent_runs(task, 2500))["ids"][0] for task in "ab"]

    def answer_and_correct(task: str, outcome_id: str) -> None:
        caller.recommend(task)
        caller.send("PATCH", f"/v1/tasks/{task}/outcomes/{outcome_id}", {"reward": 0.5})
        for _ in range(5):
            caller.recommend(task)
            time.sleep(0.5)

    def work() -> None:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(answer_and_correct, "ab", first))

    return work


def _report_to_a_live_task(caller: Caller, body: bytes) -> Work:
    caller.make_live("a")
    return lambda: (caller.report(body), caller.recommend("a"))


def big_array(caller: Caller) -> Work:
    """2,000 such runs in one array, with `auto` live"""
    return _report_to_a_live_task(caller, caller.agent_runs("a", 2000))


def new_tasks(caller: Caller) -> Work:
    """3,000 outcomes for 3,000 new tasks"""
    body = orjson.dumps([{"task": f"t{n}", "path": ["a"], "success": True} for n in range(3000)])
    return lambda: caller.report(body)


def wide_runs(caller: Caller) -> Work:
    """100 outcomes of 500 steps and 256 context keys"""
    return _report_to_a_live_task(caller, caller.agent_runs("a", 100, 500, 256))


def refused_put(caller: Caller) -> Work:
    """a refused `PUT` of 500 stages × 1,000 tools"""
    body = orjson.dumps({"stages": [[f"s{stage}t{n}" for n in range(1000)] for stage in range(500)]})
    return lambda: caller.send("PUT", "/v1/tasks/a", body, 422)


def search(caller: Caller) -> Work:
    """ten searches of 100 stages × 900 tools"""
    caller.send("PUT", "/v1/tasks/a", {"stages": [[f"s{s}t{n}" for n in range(900)] for s in range(100)]})
    return lambda: [caller.recommend("a", context={"n": n}, avoid=[f"s0t{n}"]) for n in range(10)]


def try_it(caller: Caller) -> Work:
    """a visit to Try it, on the small task itself"""
    return lambda: caller.send("GET", "/tasks/small/try?user=ann")


ROWS = {
    row.__name__: row for row in (first_answers, big_array, new_tasks, wide_runs, refused_put, search, try_it)
}


def measure(server: Server, row: Callable[[Caller], Work]) -> str:
    caller, workload = Caller(server.port), Workload(20)
    caller.send("PUT", "/v1/tasks/small", {"stages": workload.stages})
    caller.report(workload.history("small", 2000))
    caller.recommend("small")
    work, waits, newcomers = row(caller), [], []

    def first_answer(task: str) -> float:
        asked = time.perf_counter()
        caller.recommend(task, candidates=workload.paths)
        return 1000 * (time.perf_counter() - asked)

    with closing(HTTPConnection("127.0.0.1", server.port)) as connection, ThreadPoolExecutor(3) as others:
        began = time.perf_counter()
        heavy = others.submit(lambda: (work(), time.perf_counter() - began)[1])
        for turn in count():
            due = began + turn * PAUSE_SECONDS
            if heavy.done() and due - began > max(heavy.result() + 1, LEAST_SECONDS):
                break
            time.sleep(max(due - time.perf_counter(), 0))
            if turn % 2:
                exchange(connection, "POST", "/v1/outcomes", workload.outcome("small"))
            else:
                exchange(
                    connection, "POST", "/v1/recommend", {"task": "small", "context": workload.context()}
                )
            waits.append(1000 * (time.perf_counter() - due))
            if turn % 50 == 10:
                newcomers.append(others.submit(first_answer, f"new{turn}"))
    figures = [np.percentile(waits[0::2], 99), np.percentile(waits[1::2], 99), max(waits)]
    figures.append(max(each.result() for each in newcomers))
    return f"| {row.__doc__} | {heavy.result():.1f} | " + " | ".join(f"{ms:.0f}" for ms in figures) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; by default, all")
    parser.add_argument("--sqlite", action="store_true", help="instead of Postgres")
    options = parser.parse_args()
    print("| heavy work | takes, s | recommend, p99 | report, p99 | longest | a new task, longest |")
    with ExitStack() as stack:
        postgres = None if options.sqlite else stack.enter_context(Postgres())
        for name in options.rows or ROWS:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            with Server(postgres.new_database() if postgres else f"sqlite:///{folder}/trodden.db") as server:
                print(measure(server, ROWS[name]), flush=True)


if __name__ == "__main__":
    main()
