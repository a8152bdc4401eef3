"""Trodden beside its peers, in turns, so that a slow minute on the machine hits both."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from benchmarks.speed.load import Speed, measure, questions
from benchmarks.speed.peers import HISTORY
from benchmarks.speed.workload import SHAPES, Workload
from tests.support.api import Api
from tests.support.servers import Postgres, Server, free_port, wait_for


@contextmanager
def peers(database: str) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    process = subprocess.Popen([sys.executable, "-m", "benchmarks.speed.peers", str(port), database])

    def answers() -> bool:
        try:
            return httpx.get(f"{url}/bare", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(answers, "the peers", seconds=300)
        yield url
    finally:
        process.terminate()
        process.wait()


def prepare(api: Api, task: str, workload: Workload) -> None:
    """A task with its history, whose learner is live and so learns from every later outcome."""
    api.put_task(task, stages=workload.stages)
    api.report(workload.history(task, HISTORY))
    api.recommend(task, context=workload.context())


def run(postgres: Postgres, seconds: int, rounds: int) -> None:
    def median_round(urls: list[str], mode: str, lines: list[str]) -> list[Speed]:
        turns = [[measure(url, mode, lines, seconds) for url in urls] for _ in range(rounds)]
        return [sorted(speeds)[rounds // 2] for speeds in zip(*turns, strict=True)]

    with Server(postgres.new_database()) as server, peers(postgres.new_database()) as peer:
        api = Api(server.http)

        def contest(title: str, beside: str, mode: str, lines: list[str]) -> None:
            ours, theirs = median_round([server.url, peer], mode, lines)
            ratio = ours.per_second / theirs.per_second
            print(f"{title}: {ratio:.2f}×\n  {'Trodden':16}{ours}\n  {beside:16}{theirs}", flush=True)

        for paths in SHAPES:
            task, workload = f"paths-{paths}", Workload(paths)
            prepare(api, task, workload)
            for contexts, how in ((5000, "varying contexts"), (1, "one context")):
                lines = questions(workload, task, contexts)
                contest(f"recommend, {paths} paths, {how}", "Vowpal Wabbit", "get", lines)
        workload = Workload(20)
        prepare(api, "reported", workload)
        bodies = [json.dumps(outcome) for outcome in workload.history("reported", 5000)]
        contest("single durable outcomes", "asyncpg insert", "post", bodies)
        prepare(api, "looped", workload)
        (loop,) = median_round([server.url], "loop", questions(workload, "looped"))
        print(f"recommend then report, varying contexts: {loop.per_second / 2:,.0f} runs/s")
        print(f"  {'requests':16}{loop}")
        (bare,) = median_round([peer], "get", ["/bare"])
        print(f"a bare FastAPI route\n  {'':16}{bare}", flush=True)
