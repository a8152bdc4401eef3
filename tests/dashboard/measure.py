"""Times the overview at 1,000 tasks: `python -m tests.dashboard.measure`."""

import random
import statistics
import tempfile
import time

from tests.support.api import Api
from tests.support.servers import Server

TASKS, RUNS, BUSY = 1000, 100, 100
PATHS = [[first, "clean", last] for first in ("fetch", "browser", "cache") for last in ("parse", "llm")]


def outcome(task):
    failure = {} if random.random() < 0.8 else {"success": False, "failed_step": random.randrange(3)}
    return {"task": f"task-{task}", "path": random.choice(PATHS), "success": True} | failure


def time_page(server, what, url, repeats=11, before=lambda: None):
    times = []
    for _ in range(repeats):
        before()
        began = time.perf_counter()
        page = server.http.get(url).raise_for_status()
        times.append(time.perf_counter() - began)
    print(f"{what:<44}{statistics.median(times) * 1000:6.0f} ms {len(page.content) / 1000:5.0f} kB")


def main():
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/trodden.db") as server:
        api = Api(server.http)
        for first in range(0, TASKS, 50):
            api.report([outcome(task) for task in range(first, first + 50) for _ in range(RUNS)])
        time_page(server, "overview, first view", "/", repeats=1)
        time_page(server, "overview", "/")
        time_page(server, "overview, searched and sorted", "/?q=llm&sort=-success&page=20")
        time_page(
            server,
            f"overview, {BUSY} tasks changed since last view",
            "/",
            before=lambda: api.report([outcome(task) for task in range(BUSY)]),
        )
        time_page(server, "a task", "/tasks/task-0")
        server.stop()
        server.start()
        time_page(server, "overview, first view after a restart", "/", repeats=1)
        time_page(server, "overview, after a restart", "/")


if __name__ == "__main__":
    main()
