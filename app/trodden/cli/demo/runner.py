"""Runs the demo, and clears up after it."""

import random
import signal
import tempfile
import time
from math import inf
from pathlib import Path

import httpx
from rich.console import Console

from trodden.cli.demo.orchestrator import Orchestrator
from trodden.cli.demo.scenario import JOBS, run_scenario
from trodden.cli.demo.scratch import listen, serving
from trodden.cli.demo.screen import screen, summary
from trodden.cli.demo.unwrapping import unwrap


class StopSignal:
    """Signals only raise a flag, so that not even a second Ctrl-C can cut the clearing up short."""

    def __init__(self) -> None:
        self.received = False
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._receive)

    def _receive(self, *_: object) -> None:
        self.received = True

    def wait_until(self, moment: float) -> None:
        while not self.received and (left := moment - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))


def run_demo(port: int, seconds: float, seed: int | None, keep_serving: bool) -> None:
    console, stop = Console(highlight=False), StopSignal()
    with (
        listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="trodden-demo-") as folder,
        serving(listener, Path(folder)) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        console.out(f"Trodden is serving {url} from a scratch database.\n")
        # The server shares this process, and takes its own draws from the same source.
        random.seed(seed)
        started, files = time.monotonic(), random.Random(seed)
        with screen(console) as draw:
            for state in run_scenario(Orchestrator(http), Path(folder), random.Random(seed)):
                draw(state)
                unwrap(http, files)
                stop.wait_until(started + seconds * len(state.jobs) / JOBS)
                if stop.received:
                    return
        console.out("", *summary(state), "", sep="\n")
        if keep_serving:
            console.out(f"Dashboard: {url}/")
            console.out(f"Ask it:    curl '{url}/v1/recommend?task={state.task}'")
            console.out("Still serving. Ctrl-C stops, and removes the scratch database.")
            stop.wait_until(inf)
