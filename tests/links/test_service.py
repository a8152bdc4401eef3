"""Links through the API."""

import json
import random

import pytest

from tests.support.api import A, Api, B, C, ok, problem, running, runs
from tests.support.pages import bearer, make_keys
from tests.support.servers import trodden, wait_for

PATHS = [A, B, C]


def seasoned(api, task="old", best=A, **settings):
    api.put_task(task, paths=PATHS, **settings)
    for path in PATHS:
        api.report(runs(path, *((145, 5) if path == best else (30, 20)), task=task))


def failures(path, count, task="old", **fields):
    return runs(path, 0, count, task=task, **fields)


def share(api, path, task="new", **fields):
    return sum(api.recommend(task, **fields)["path"] == path for _ in range(20)) / 20


def link_of(api, task="new"):
    return api.get(f"/v1/tasks/{task}/links")["links"][0]


def test_links_are_checked_and_audited(stored):
    stored.put_task("old")
    for links, words in (
        (["old", "nowhere"], ["links", "'nowhere'"]),
        (["new"], ["'new'", "itself"]),
        ([f"t{n}" for n in range(17)], ["links", "16"]),
        (["a/b"], ["links[0]"]),
    ):
        problem(stored.http.put("/v1/tasks/new", json={"links": links}), 422, *words)
    problem(stored.http.get("/v1/tasks/new"), 404)
    assert stored.put_task("new", links=["old", "old"])["links"] == ["old"]
    assert stored.items("/v1/tasks/new/audit")[0]["detail"] == {"links": {"from": [], "to": ["old"]}}
    stored.put_task("decoy", stages=[["links"], ["old"]], links=["new"])
    assert stored.get("/v1/tasks/old/links")["listeners"] == ["new"]
    assert stored.put_task("new", links=[])["links"] == []
    assert stored.get("/v1/links")["tasks"] == ["decoy", "new"]


def test_only_an_admin_links(api):
    api.put_task("old")
    keys = make_keys(api)
    change = {"links": ["old"]}
    problem(api.http.put("/v1/tasks/new", json=change, headers=bearer(keys["orchestrator"])), 403, "links")
    ok(api.http.put("/v1/tasks/new", json=change, headers=bearer(keys["admin"])))
    assert ok(api.http.get("/v1/links", headers=bearer(keys["viewer"])))["tasks"] == ["new", "old"]


def test_a_new_task_starts_well_on_a_cold_worker_and_keeps_its_own_counts(sqlite_url):
    with running(sqlite_url) as api:
        seasoned(api, learner="ucb")
        api.lock(B, "old")
        api.put_task("middle", links=["old"])
        api.put_task("new", paths=PATHS, links=["middle"])
        api.put_task("alone", paths=PATHS)
    with running(sqlite_url) as api:
        first = api.recommend("new")
        assert (first["path"], first["mode"], first["runs"], first["k"]) == (A, "learned", 0, 0)
        assert first["probability"] > 0.95
        assert "linked task 'old'" in first["why"]
        assert api.get("/v1/tasks/new")["outcomes"] == 0
        assert api.get("/v1/tasks/new/links")["hears"][1]["via"] == ["middle"]
        assert link_of(api)["unused"] is None
        api.put_task("idle", links=["alone"])
        assert link_of(api, "idle")["unused"] == "no_runs"
        assert api.recommend("alone")["probability"] == pytest.approx(1 / 3, abs=0.01)
        api.put_task("new", links=None)
        assert api.recommend("new")["probability"] == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("named", [{"failed_step": "fetch"}, {}], ids=["named", "unnamed"])
def test_an_outage_moves_a_settled_listener_at_once_and_a_mend_brings_it_back(api, named):
    seasoned(api)
    seasoned(api, "new", links=["old"])
    assert share(api, A) >= 0.9
    api.report(failures(A, 12, **named))
    assert share(api, A) <= 0.1
    assert "'fetch' is failing in the linked task 'old'" in api.recommend("new")["why"]
    assert link_of(api)["trust"] > 0.5
    api.report(runs(A, 60, task="old"))
    assert share(api, A) >= 0.9


def work(api, task, broken, luck):
    """One run. Gives whether it took A, which is the best path unless its first step is broken."""
    path = api.recommend(task)["path"]
    success = luck.random() < (0.6 if path != A else 0 if broken else 0.97)
    named = {} if success else {"failed_step": path[0]}
    api.report([{"task": task, "path": path, "success": success, **named}])
    return path == A


def test_a_quiet_task_leaves_a_broken_tool_sooner_but_only_if_it_is_broken_there(api):
    luck = random.Random(0)
    seasoned(api, "busy")
    seasoned(api, "alone")
    for task in ("linked", "spared"):
        seasoned(api, task, links=["busy"])
    took = {"alone": 0, "linked": 0, "spared": 0}
    for _ in range(25):
        for _ in range(5):
            work(api, "busy", True, luck)
        for task in took:
            took[task] += work(api, task, task != "spared", luck)
    assert 1 <= took["linked"] <= 3
    assert took["linked"] <= took["alone"] / 2
    assert took["spared"] >= 18
    api.report(runs(A, 60, task="busy"))
    assert sum(work(api, "linked", False, luck) for _ in range(10)) >= 8


def test_a_deleted_neighbour_drops_out_and_is_heard_if_made_again(api):
    seasoned(api)
    api.put_task("new", paths=PATHS, links=["old"])
    assert share(api, A) >= 0.9
    ok(api.http.delete("/v1/tasks/old"))
    assert "nothing is known" in api.recommend("new")["why"]
    assert (link_of(api)["missing"], link_of(api)["weight"]) == (True, 0)
    api.put_task("new", k_window=50)
    api.recommend("new")
    seasoned(api, best=C)
    wait_for(lambda: share(api, C) >= 0.9, "the new neighbour to be heard")


def test_recommending_does_not_wait_for_the_database(api, monkeypatch):
    seasoned(api)
    api.put_task("gone")
    api.put_task("new", paths=PATHS, links=["old", "gone"])
    ok(api.http.delete("/v1/tasks/gone"))
    api.recommend("new")
    monkeypatch.setattr(api.service.tasks, "_load", None)
    assert share(api, A) >= 0.9


def test_a_neighbour_is_not_evicted_from_under_its_listener(sqlite_url):
    with running(sqlite_url, max_tasks_in_memory=2) as api:
        seasoned(api)
        api.put_task("new", paths=PATHS, links=["old"])
        api.recommend("new")
        held = api.service.tasks.tasks
        old = held["old"]
        api.put_task("other")
        wait_for(lambda: api.recommend("new") and len(held) == 2, "an eviction")
        assert held["old"] is old


def test_a_retraction_takes_back_the_distrust_that_it_caused(api):
    seasoned(api)
    api.put_task("new", paths=PATHS, links=["old"])
    api.report([outcome | {"id": f"o{n}"} for n, outcome in enumerate(failures(A, 6, "new"))])
    assert link_of(api)["weight"] < 0.05
    for n in range(6):
        ok(api.http.delete(f"/v1/tasks/new/outcomes/o{n}"))
    assert link_of(api)["trust"] == 0.85


def test_replicas_and_restarts_agree_on_trust_and_share_outages(database_url):
    with running(database_url) as one, running(database_url) as two:
        seasoned(one)
        one.put_task("new", paths=PATHS, links=["old"])
        for size in range(30):
            outcome = {"task": "new", "path": PATHS[size % 3], "success": size % 4 > 0}
            two.report([outcome | {"context": {"size": size}}, outcome | {"task": "old"}])
            two.recommend("new")
        two.report(runs(A, 40, task="new"))
        assert share(two, A) >= 0.9
        one.report(failures(A, 12, failed_step="fetch"))
        wait_for(lambda: share(two, A) <= 0.1, "the other replica to leave the tool")
        graph = one.get("/v1/links")
        assert 0.2 < graph["links"][0]["trust"] != 0.85
        assert two.get("/v1/links")["links"][0] == pytest.approx(graph["links"][0])
    with running(database_url) as restarted:
        assert restarted.get("/v1/links")["links"][0] == pytest.approx(graph["links"][0])
        assert share(restarted, A) <= 0.1


def test_the_graph_has_its_radius_and_comes_in_parts(api, monkeypatch):
    for name in "abc":
        api.put_task(name)
    for name, other in ("ab", "bc"):
        api.put_task(name, links=[other])
    assert api.get("/v1/links")["radius"] == 0
    api.put_task("c", links=["a"])
    assert api.get("/v1/links")["radius"] == pytest.approx(0.85 * 0.95)
    assert api.get("/v1/tasks/a/links")["radius"] == pytest.approx(0.85 * 0.95)
    monkeypatch.setattr("trodden.links.graph.MAX_LISTENERS", 2)
    first = api.get("/v1/links")
    rest = api.get("/v1/links", after=first["next"])
    assert [link["task"] for link in first["links"] + rest["links"]] == ["a", "b", "c"]
    assert rest["next"] is None


def test_an_export_with_a_ring_and_a_deleted_neighbour_imports_back(api, serve, tmp_path):
    for name in ("a", "b", "gone"):
        api.put_task(name)
    api.put_task("a", links=["b", "gone"])
    api.put_task("b", links=["a"])
    ok(api.http.delete("/v1/tasks/gone"))
    export = api.http.get("/v1/export").text
    assert json.loads(export.splitlines()[0])["settings"]["links"] == ["b", "gone"]
    server = serve(f"sqlite:///{tmp_path / 'other.db'}")
    done = trodden("import", "-", "--url", server.url, input=export)
    assert done.returncode == 0
    assert "'a' was not linked to 'gone'" in done.stderr
    assert [Api(server.http).get(f"/v1/tasks/{name}")["links"] for name in "ab"] == [["b"], ["a"]]
