"""Bulk import, and what a million outcomes do to latency, restarts and memory."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks.speed.contests import prepare
from benchmarks.speed.load import measure, questions, seconds_until_learned
from benchmarks.speed.workload import Workload
from tests.support.api import Api, ok
from tests.support.servers import Postgres, Server, trodden

BATCH = 5000


def megabytes(server: Server) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.process.pid)])) / 1024


def post_all(server: Server, bodies: list[bytes]) -> float:
    """Seconds taken, one array after another."""
    began = time.perf_counter()
    for body in bodies:
        ok(server.http.post("/v1/outcomes", content=body))
    return time.perf_counter() - began


def bulk_import(postgres: Postgres, rows: int) -> None:
    workload = Workload(20)
    with Server(postgres.new_database()) as server, tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "runs.jsonl")
        file.write_bytes(b"\n".join(map(orjson.dumps, workload.history("imported", rows))))
        began = time.perf_counter()
        trodden("import", file, "--url", server.url).check_returncode()
        print(f"trodden import, {rows:,} rows, start to end: {rows / (time.perf_counter() - began):,.0f}/s")


def bulk_arrays(postgres: Postgres, rows: int, command: Sequence[str]) -> None:
    workload = Workload(20)
    with Server(postgres.new_database(), command=command) as server:
        api = Api(server.http)
        prepare(api, "bulk", workload)
        # The first, short turn only warms up.
        for batches in (2, rows // BATCH):
            stored = post_all(server, [orjson.dumps(workload.history("bulk", BATCH)) for _ in range(batches)])
            learned = stored + seconds_until_learned(api, "bulk")
        print(f"{rows:,} outcomes in arrays of {BATCH:,}, with auto live")
        print(f"  until stored: {rows / stored:,.0f}/s\n  until learned: {rows / learned:,.0f}/s", flush=True)


def one_long_history(postgres: Postgres, most: int, seconds: int) -> None:
    workload, stored = Workload(20), 0
    with Server(postgres.new_database()) as server:
        api = Api(server.http)
        api.put_task("long", stages=workload.stages)
        for size in (most // 10, most):
            batches = (size - stored) // BATCH
            post_all(server, [orjson.dumps(workload.history("long", BATCH)) for _ in range(batches)])
            seconds_until_learned(api, "long")
            print(f"one task, {size:,} outcomes")
            stored, began = size, time.perf_counter()
            server.restart_after_kill()
            api.recommend("long", context=workload.context())
            print(f"  kill -9 to first recommendation: {time.perf_counter() - began:.1f} s")
            for connections in (1, 32):
                speed = measure(server.url, "get", questions(workload, "long"), seconds, connections)
                print(f"  recommend, {connections:2} at a time: {speed}", flush=True)


def many_tasks(postgres: Postgres, outcomes: int, tasks: int) -> None:
    workload = Workload(20)
    with Server(postgres.new_database()) as server:
        api = Api(server.http)
        for number in range(tasks):
            api.report(workload.history(f"task-{number}", outcomes // tasks))
            api.recommend(f"task-{number}", context=workload.context())
        lines = server.http.get("/metrics").text.splitlines()
        held = next(float(line.split()[-1]) for line in lines if line.startswith("trodden_tasks_in_memory"))
        print(f"{tasks:,} tasks ({held:,.0f} held), {outcomes:,} outcomes: {megabytes(server):.0f} MB")


def during_an_evaluation(postgres: Postgres, outcomes: int, seconds: int) -> None:
    workload = Workload(20)
    with Server(postgres.new_database()) as server:
        Api(server.http).put_task("judged", stages=workload.stages)
        for _ in range(outcomes // BATCH):
            history = [outcome | {"probability": 1 / 20} for outcome in workload.history("judged", BATCH)]
            ok(server.http.post("/v1/import", json=history))
        Api(server.http).recommend("judged")
        asked = questions(workload, "judged")
        print(f"recommend, before an evaluation: {measure(server.url, 'get', asked, seconds)}")
        began, progress = time.perf_counter(), {"Accept": "application/x-ndjson"}
        with server.http.stream("POST", "/v1/tasks/judged/evaluate", headers=progress) as response:
            lines = map(orjson.loads, response.iter_lines())
            next(line for line in lines if line.get("progress", 1) > 0.2)
            print(f"recommend, during it:            {measure(server.url, 'get', asked, seconds)}")
            items = list(lines)[-1]["items"]
        print(
            f"{len(items)} learners and paths on {outcomes:,} outcomes: {time.perf_counter() - began:.0f} s"
        )
