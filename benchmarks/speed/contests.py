"""Trodden beside its peers, in turns, so that a slow minute on the machine hits both."""

import json
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import httpx

from benchmarks.speed.load import Speed, measure, questions, seconds_until_learned
from benchmarks.speed.peers import HISTORY
from benchmarks.speed.workload import SHAPES, Workload
from tests.support.api import Api
from tests.support.servers import Postgres, Server, free_port, wait_for

PARTS = ("recommend", "outcomes", "others")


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


def run(postgres: Postgres, seconds: int, rounds: int, parts: Collection[str]) -> None:
    with Server(postgres.new_database()) as server, peers(postgres.new_database()) as peer:
        api = Api(server.http)

        def turn(url: str, task: str, mode: str, lines: list[str]) -> Speed:
            speed = measure(url, mode, lines, seconds)
            # Outcomes are learned after their commit, and what is left of that counts against the rate.
            overtime = seconds_until_learned(api, task) if url == server.url and mode != "get" else 0
            return speed._replace(per_second=speed.per_second * seconds / (seconds + overtime))

        def median_round(urls: list[str], task: str, mode: str, lines: list[str]) -> list[Speed]:
            """The first round only warms up."""
            turns = [[turn(url, task, mode, lines) for url in urls] for _ in range(1 + rounds)]
            return [sorted(speeds)[rounds // 2] for speeds in zip(*turns[1:], strict=True)]

        def contest(title: str, beside: str, task: str, mode: str, lines: list[str]) -> None:
            ours, theirs = median_round([server.url, peer], task, mode, lines)
            ratio = ours.per_second / theirs.per_second
            print(f"{title}: {ratio:.2f}×\n  {'Trodden':16}{ours}\n  {beside:16}{theirs}", flush=True)

        for paths in SHAPES:
            task, workload = f"paths-{paths}", Workload(paths)
            prepare(api, task, workload)
            for part, contexts, how in (
                ("recommend", 5000, "varying contexts"),
                ("others", 1, "one context"),
            ):
                if part in parts:
                    lines = questions(workload, task, contexts)
                    contest(f"recommend, {paths} paths, {how}", "Vowpal Wabbit", task, "get", lines)
        workload = Workload(20)
        if "outcomes" in parts:
            prepare(api, "reported", workload)
            bodies = [json.dumps(outcome) for outcome in workload.history("reported", 5000)]
            contest("single durable outcomes, until learned", "asyncpg insert", "reported", "post", bodies)
        if "others" in parts:
            prepare(api, "looped", workload)
            (loop,) = median_round([server.url], "looped", "loop", questions(workload, "looped"))
            print(f"recommend then report, varying contexts: {loop.per_second / 2:,.0f} runs/s")
            print(f"  {'requests':16}{loop}")
            (bare,) = median_round([peer], "", "get", ["/bare"])
            print(f"a bare FastAPI route\n  {'':16}{bare}", flush=True)
