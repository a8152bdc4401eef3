"""Puts the show on, and clears up after it."""

import random
import signal
import tempfile
import time
from math import inf
from pathlib import Path

import httpx
from rich.console import Console

from trodden.cli.demo.orchestrator import Orchestrator
from trodden.cli.demo.scratch import listen, serving
from trodden.cli.demo.screen import screen
from trodden.cli.demo.story import RUNS, scenes
from trodden.cli.output import Failure
from trodden.cli.remote import Refused


class Curtain:
    """Signals only raise a flag, so that not even a second Ctrl-C can cut the clearing up short."""

    def __init__(self) -> None:
        self.fallen = False
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._fall)

    def _fall(self, *_: object) -> None:
        self.fallen = True

    def wait_until(self, moment: float) -> None:
        while not self.fallen and (left := moment - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))


def put_on(port: int, seconds: float, seed: int | None, keep_serving: bool) -> None:
    console, curtain = Console(highlight=False), Curtain()
    with (
        listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="trodden-demo-") as folder,
        serving(listener, Path(folder)) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        console.out(f"Trodden is serving {url} from a scratch database.\n")
        # The server shares this process, and takes its own draws from the same source.
        random.seed(seed)
        started = time.monotonic()
        with screen(console) as draw:
            try:
                for progress in scenes(Orchestrator(http), Path(folder), random.Random(seed)):
                    draw(progress)
                    curtain.wait_until(started + seconds * len(progress.attempts) / RUNS)
                    if curtain.fallen:
                        return
            except Refused as refusal:
                raise Failure(f"the show cannot go on, since the server refused it: {refusal}") from None
        console.out("", *progress.summary(), sep="\n")
        if keep_serving:
            console.out(f"Dashboard: {url}/")
            console.out(f"Ask it:    curl '{url}/v1/recommend?task={progress.task}'")
            console.out("Still serving. Ctrl-C stops, and removes the scratch database.")
            curtain.wait_until(inf)
