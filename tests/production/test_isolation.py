"""Nobody waits for another's work. Work is held up here by an event, where in life it would just be long."""

import gc
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.production.fleet import metric
from tests.support.api import A, B, ok, running, runs
from tests.support.pages import visit
from tests.support.servers import wait_for
from trodden_learners.core.space import PathSpace
from trodden_learners.registry import LEARNERS

HEAVY = ["heavy"]


@contextmanager
def held_up(owner, method, when):
    """Yields the calls that are waiting, and threads to make them from."""
    waiting, may_go, original = [], threading.Event(), getattr(owner, method)

    def slow(*arguments):
        if when(arguments[-1]) and not may_go.is_set():
            waiting.append(arguments)
            assert may_go.wait(60)
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as threads:
        patch.setattr(owner, method, slow)
        try:
            yield waiting, threads
        finally:
            may_go.set()


def learning_held_up():
    return held_up(LEARNERS["auto"], "observe", lambda run: list(run.path) == HEAVY)


def serves_a_new_task(api):
    api.put_task("new", stages=[["fetch"], ["parse"]])
    api.report(runs(A, 3, task="new"))
    assert api.recommend("new")["runs"] == 3


def test_two_builds_hold_up_neither_a_third_nor_their_own_reports(stored):
    stored.report(runs(HEAVY, 5, task="a") + runs(HEAVY, 5, task="b"))
    with learning_held_up() as (waiting, threads):
        answers = [threads.submit(stored.recommend, task) for task in "ab"]
        wait_for(lambda: len(waiting) == 2, "both builds to begin")
        serves_a_new_task(stored)
        stored.report(runs(HEAVY, 1, task="a"))
        assert stored.path(HEAVY, "a")["runs"] == 6
        assert not any(answer.done() for answer in answers)
    assert [answer.result()["runs"] for answer in answers] == [6, 5]


def test_a_live_learner_does_not_hold_up_storing(api):
    api.report(runs(A, 1))
    api.recommend()
    with learning_held_up() as (waiting, _):
        api.report(runs(HEAVY, 200))
        wait_for(lambda: waiting, "learning to begin")
        assert api.report(runs(B, 1))["accepted"] == 1
        serves_a_new_task(api)
    assert api.get("/v1/tasks/t")["outcomes"] == 202


def values(api):
    return sorted(row["value"] for row in api.get("/v1/tasks/t/learners/auto")["paths"])


def test_the_old_learner_answers_while_its_successor_is_built(api):
    ids = api.report(runs(HEAVY, 1) + runs(A, 390) + runs(B, 0, 10))["ids"]
    before = values(api)
    with learning_held_up() as (waiting, _):
        ok(api.http.delete(f"/v1/tasks/t/outcomes/{ids[-1]}"))
        wait_for(lambda: waiting, "the rebuild to begin")
        assert api.recommend(candidates=[B])["runs"] == 9
        assert values(api) == before
    wait_for(lambda: values(api) != before, "the successor")


def test_checking_a_declaration_holds_up_no_write(stored):
    stages = [HEAVY, *([f"{stage}.{tool}" for tool in range(30)] for stage in range(30))]
    with held_up(PathSpace, "of_stages", lambda stages: stages[0] == HEAVY) as (waiting, threads):
        put = threads.submit(stored.put_task, stages=stages)
        wait_for(lambda: waiting, "the check to begin")
        stored.report(runs(A, 1))
        serves_a_new_task(stored)
    assert put.result()["stages"] == stages


def test_a_search_holds_up_no_other_task(api):
    api.put_task(stages=[[f"{stage}.{tool}" for tool in range(10)] for stage in range(6)])
    with held_up(LEARNERS["auto"], "answer", lambda asked: asked.space.size > 1000) as (
        waiting,
        threads,
    ):
        answer = threads.submit(api.recommend)
        wait_for(lambda: waiting, "the search to begin")
        serves_a_new_task(api)
    assert len(answer.result()["path"]) == 6


def test_an_import_does_not_load_its_task(sqlite_url):
    with running(sqlite_url) as api:
        api.report(runs(A, 1, context={f"old{n}": n for n in range(256)}))
    with running(sqlite_url) as api:
        wide = [runs(A, 1, context={f"{part}{n}": n for n in range(256)})[0] for part in "abcd"]
        assert api.http.post("/v1/import", json=wide).json()["index"] == 3
        ok(api.http.post("/v1/import", json=wide[:3]))
        assert metric(api, "trodden_tasks_in_memory") == 0
        assert api.recommend()["runs"] == 4


def test_learners_that_were_only_tried_do_not_go_on_learning(api, monkeypatch):
    api.report(runs(A, 5))
    visit(api, "/tasks/t/try?user=")
    observed = []
    for name in ("auto", "contextual", "q_learning", "recency"):
        monkeypatch.setattr(LEARNERS[name], "observe", lambda self, run: observed.append(self.name))
    api.report(runs(A, 1))
    wait_for(lambda: observed, "the task's own learner to learn")
    api.recommend()
    assert observed == ["auto"]
    api.recommend(learner="recency")
    assert observed == ["auto", "recency"]


def many_users(api, task):
    path = [f"step{n}" for n in range(5)]
    api.report(
        [{"task": task, "path": path, "success": True, "user": f"{task}{n}@example.com"} for n in range(1200)]
    )


def many_paths(api, task):
    rng = random.Random(0)
    paths = ([f"{task}{rng.randrange(20)}" for _ in range(30)] for _ in range(250))
    api.report([{"task": task, "path": path, "success": True} for path in paths])


def many_narrowings(api, task):
    api.put_task(
        task,
        stages=[[f"{stage}.{tool}" for tool in range(100)] for stage in range(20)],
        learner="epsilon_greedy",
    )
    for tool in range(4):
        api.recommend(task, avoid=[f"0.{tool}"])


@pytest.mark.parametrize("fill", [many_users, many_paths, many_narrowings])
@pytest.mark.usefixtures("idle_compiler")
def test_the_memory_limit_holds_to_within_half_again(sqlite_url, fill):
    def taken():
        gc.collect()
        return tracemalloc.get_traced_memory()[0] / 2**20

    with running(sqlite_url, max_task_memory_mb=2) as api:
        fill(api, "warm")
        ok(api.http.delete("/v1/tasks/warm"))
        tracemalloc.start()
        try:
            for task in "abcdefg":
                fill(api, task)
            wait_for(lambda: metric(api, "trodden_tasks_in_memory") < 7, "an eviction")
            wait_for(lambda: taken() < 3, "memory to come within the limit")
            assert taken() > 1
        finally:
            tracemalloc.stop()


def test_a_replica_loads_anothers_task_only_if_it_may_lock_itself(database_url):
    with running(database_url) as owner, running(database_url) as other:
        owner.put_task(paths=[A, B], auto_lock_at=0.9, k_window=50)
        owner.report(runs(B, 5, 15) + runs(A, 1, task="plain"))
        other.report(runs(A, 1, task="plain") + runs(A, 120))
        wait_for(lambda: other.http.get("/v1/locks").json()["items"], "the lock")
        assert metric(other, "trodden_tasks_in_memory") == 1


def test_a_task_that_was_only_listed_or_written_to_is_soon_let_go(sqlite_url, monkeypatch):
    monkeypatch.setattr("trodden.runtime.task_cache.PASSING_SECONDS", 0.5)
    with running(sqlite_url) as api:
        api.report(runs(A, 1) + runs(A, 1, task="written") + runs(A, 1, task="listed"))
        api.recommend()
        assert len(api.items("/v1/tasks")) == 3
        wait_for(lambda: metric(api, "trodden_tasks_in_memory") == 1, "two to be let go")
        assert [task["outcomes"] for task in api.items("/v1/tasks")] == [1, 1, 1]
        assert metric(api, "trodden_tasks_in_memory") == 1
