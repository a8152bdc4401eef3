"""Several server processes: reaching each worker, reading their logs and metrics, and keeping them busy."""

import itertools
import json
import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import A, Api, B, C
from tests.support.servers import wait_for

ADMIN_KEY = "first-admin-key-for-the-tests"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def started(serve, count, database, *flags, **variables):
    """Servers that start at the same moment."""
    servers = [serve(database, *flags, wait=False, **variables) for _ in range(count)]
    for server in servers:
        server.wait_until_ready()
    return servers


def log_lines(server):
    """Fails on a line that is not JSON."""
    return [json.loads(line) for line in server.log.split("\n")[:-1]]


def worker_pids(server, count):
    """Waits until so many workers have started, dead ones included."""

    def ready():
        pids = [line["pid"] for line in log_lines(server) if line["message"] == "Worker ready"]
        return pids if len(pids) >= count else None

    return wait_for(ready, f"{count} workers")


@contextmanager
def frozen(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def each_worker(server, pids):
    """A client for each worker. Its one connection is made while the others are frozen."""
    apis = []
    for pid in pids:
        limits = httpx.Limits(max_connections=1, keepalive_expiry=None)
        apis.append(Api(httpx.Client(base_url=server.url, limits=limits, timeout=60, trust_env=False)))
        with frozen(set(pids) - {pid}):
            apis[-1].get("/healthz")
    return apis


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.http.get("/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def redis_state(api):
    return api.get("/readyz")["redis"]


def counts(api, task="t"):
    """What a worker's memory holds."""
    return {path: (item["runs"], item["successes"]) for path, item in api.paths(task).items() if item["runs"]}


class Traffic:
    """Writers that behave as orchestrators should: each retries an outcome, elsewhere, until it is taken."""

    TASKS = ("busy", "busier")

    def __init__(self, urls, headers=None, writers=4):
        self._urls, self._headers = urls, headers
        self.acknowledged = []
        self.statuses = Counter()
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(writers)
        self._writers = [self._threads.submit(self._write, number) for number in range(writers)]

    def _write(self, writer):
        urls = itertools.islice(itertools.cycle(self._urls), writer, None)
        with httpx.Client(headers=self._headers, timeout=60, trust_env=False) as http:
            for turn in itertools.count():
                # Arrays name both tasks, in either order, as a deadlock would need.
                tasks = self.TASKS[:: 1 if writer % 2 else -1][: 1 + turn % 2]
                run = {"id": f"{writer}-{turn}", "path": (A, B, C)[turn % 3], "success": turn % 5 > 0}
                batch = [run | {"task": task} for task in tasks]
                while not self._send(http, next(urls), batch):
                    if self._abandoned.wait(0.02):
                        return
                self.acknowledged += batch
                if self._stopping.wait(0.005):
                    return

    def _send(self, http, url, batch):
        try:
            response = http.post(f"{url}/v1/outcomes", json=batch)
        except httpx.TransportError:
            self.statuses["broken"] += 1
            return False
        self.statuses[response.status_code] += 1
        assert response.status_code in (200, 502, 503), response.text
        return response.status_code == 200

    def flow(self, more=40):
        """Waits until so many more outcomes are acknowledged."""
        target = len(self.acknowledged) + more

        def reached():
            for writer in self._writers:
                if writer.done():
                    writer.result()
            return len(self.acknowledged) >= target

        wait_for(reached, "more outcomes")

    def assert_counted_once(self, apis):
        """Ends the traffic. The log, and every worker's memory, must hold what was acknowledged."""
        self.flow()
        self._stopping.set()
        for writer in self._writers:
            writer.result(60)
        for task in self.TASKS:
            sent = [outcome for outcome in self.acknowledged if outcome["task"] == task]
            stored = apis[0].items(f"/v1/tasks/{task}/outcomes")
            assert sorted(item["id"] for item in stored) == sorted(outcome["id"] for outcome in sent)
            runs = Counter(tuple(outcome["path"]) for outcome in sent)
            successes = Counter(tuple(outcome["path"]) for outcome in sent if outcome["success"])
            expected = {path: (runs[path], successes[path]) for path in runs}
            for api in apis:
                wait_for(lambda a=api, t=task, s=sent: a.get(f"/v1/tasks/{t}")["outcomes"] >= len(s))
                assert counts(api, task) == expected
            assert {t["name"]: t["outcomes"] for t in apis[0].items("/v1/tasks")}[task] == len(sent)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._abandoned.set()
        self._threads.shutdown()
