"""Prometheus metrics. With several workers, each writes to a shared folder and any of them adds it up."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder

LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
GAUGES = {
    "workers": "Workers running.",
    "tasks_in_memory": "Tasks held, summed over workers.",
    "queued_outcomes": "Outcomes waiting for a commit.",
    "workers_without_database": "Workers that cannot reach the database.",
    "workers_without_redis": "Workers that cannot reach their Redis.",
}


class Collected(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class Metrics:
    """Labels come from small fixed sets, never from a task's name or a raw path."""

    def __init__(self, gauges: Callable[[], Mapping[str, float]]) -> None:
        own = self._registry = CollectorRegistry()
        self._requests = Histogram(
            "trodden_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=LATENCY_BUCKETS,
            registry=own,
        )
        self._decisions = Counter(
            "trodden_decisions", "Recommendations given.", ["learner", "mode"], registry=own
        )
        outcomes = Counter("trodden_outcomes", "Outcomes acknowledged.", ["result"], registry=own)
        self.accepted, self.duplicates = outcomes.labels("accepted"), outcomes.labels("duplicate")

        self._read = gauges
        self._gauges = {
            name: Gauge(f"trodden_{name}", meaning, multiprocess_mode="livesum", registry=own)
            for name, meaning in GAUGES.items()
        }
        # Looking labels up costs more than counting.
        self._timers: dict[tuple[str, str, int], Histogram] = {}
        self._deciders: dict[tuple[str, str], Counter] = {}

    def note_request(self, method: str, route: str, status: int, seconds: float) -> None:
        key = (method, route, status)
        timer = self._timers.get(key)
        if timer is None:
            timer = self._timers[key] = self._requests.labels(*key)
        timer.observe(seconds)

    def note_decision(self, learner: str, mode: str) -> None:
        counter = self._deciders.get((learner, mode))
        if counter is None:
            counter = self._deciders[learner, mode] = self._decisions.labels(learner, mode)
        counter.inc()

    def read_gauges(self) -> None:
        for name, value in self._read().items():
            self._gauges[name].set(value)

    def render(self, accept: str, open_alerts: Mapping[str, int]) -> tuple[bytes, str]:
        """The text, and its media type. Alerts are counted in the database, so they are not added up."""
        self.read_gauges()
        registry = self._registry
        if (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")) is not None:
            _forget_dead_workers(Path(folder))
            multiprocess.MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        alerts = GaugeMetricFamily(
            "trodden_open_alerts", "Open alerts of the whole service.", labels=["kind"]
        )
        for kind, count in open_alerts.items():
            alerts.add_metric([kind], count)
        encode, media_type = choose_encoder(accept)
        return encode(Collected([*registry.collect(), alerts])), media_type


def _forget_dead_workers(folder: Path) -> None:
    """A killed worker leaves its gauges behind. Its counters stay, so that totals never fall."""
    if os.name != "posix":
        return
    for file in folder.glob("gauge_live*.db"):
        if found := re.search(r"_(\d+)\.db$", file.name):
            try:
                os.kill(int(found[1]), 0)
            except ProcessLookupError:
                file.unlink(missing_ok=True)
