import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from tests.production.test_snapshots import execute
from tests.support.api import A, B, C, ok, running, runs
from trodden.domain import limits
from trodden.state import archive, recent
from trodden.storage import tables
from trodden_learners.core.latencies import Latencies


def percentiles(item):
    return item["p50_ms"], item["p95_ms"]


def timed(path, count, ms, **fields):
    steps = [{"name": name, "success": True, "latency_ms": ms / len(path)} for name in path]
    return runs(path, count, steps=steps, **fields)


def test_paths_and_steps_show_the_tail_that_a_mean_hides(sqlite_url):
    with running(sqlite_url) as api:
        api.report(timed(A, 90, 500) + timed(A, 10, 5000, tried=[B]) + runs(B, 3))
    with running(sqlite_url) as api:
        assert (api.path(A)["latency_ms"], *percentiles(api.path(A))) == (950, 500, 5000)
        assert percentiles(api.steps()["parse"]) == (250, 2500)
        assert percentiles(api.path(B)) == percentiles(api.steps()["browser"]) == (None, None)


def test_a_correction_is_taken_back(api):
    api.report(timed(A, 5, 100) + runs(A, 1, latency_ms=9000, id="slow"))
    assert percentiles(api.path(A)) == (100, 9000)
    ok(api.http.patch("/v1/tasks/t/outcomes/slow", json={"latency_ms": 900}))
    assert percentiles(api.path(A)) == (100, 900)
    ok(api.http.delete("/v1/tasks/t/outcomes/slow"))
    assert percentiles(api.path(A)) == (100, 100)


def test_a_snapshot_without_latencies_claims_only_what_its_recent_runs_show(sqlite_url, monkeypatch):
    monkeypatch.setattr(recent, "MAX_RUNS", 100)
    with running(sqlite_url) as api:
        old = api.report(timed(B, 100, 8000) + timed(A, 100, 100))["ids"]
        api.report(timed(A, 97, 100) + timed(B, 1, 10) + runs(C, 2, latency_ms=70))
    [(blob,)] = execute(sqlite_url, select(tables.snapshots.c.state))
    state = archive.decode(blob)
    del state["evidence"]["latencies"]
    execute(sqlite_url, update(tables.snapshots).values(state=archive.encode(state), format=2))
    with running(sqlite_url) as api:
        ok(api.http.delete(f"/v1/tasks/t/outcomes/{old[0]}"))
        assert [percentiles(api.path(path)) for path in (A, B, C)] == [(100, 100), (None, None), (70, 70)]
        api.report(timed(B, 19, 8000))
        assert percentiles(api.path(B)) == (8000, 8000)


@given(st.lists(st.floats(0, limits.AMOUNT), min_size=1), st.sampled_from([50, 95]))
def test_a_percentile_is_within_its_stated_error(times, percent):
    latencies = Latencies()
    for ms in times:
        latencies.add(ms / 1000, 1)
    exact = np.percentile(times, percent, method="inverted_cdf")
    assert latencies.percentile_ms(percent) == pytest.approx(exact, rel=0.01251, abs=0.00051)


def test_the_bins_are_bounded():
    latencies = Latencies()
    for seconds in np.geomspace(0.1, 10, 20_000):
        latencies.add(seconds, 1)
    assert len(latencies) <= 301
