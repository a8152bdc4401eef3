"""Which paths are given, how often, and what is said of them."""

import random
from collections import Counter
from unicodedata import normalize
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.api import A, B, C, ok, problem, running, runs
from trodden_learners.registry import LEARNERS

STAGES = [["fetch", "browser"], ["clean", None], ["parse", "llm"]]


def drawn(api, times=60, **fields):
    return {tuple(api.recommend(**fields)["path"]) for _ in range(times)}


def refusal(api, **fields):
    return problem(api.http.post("/v1/recommend", json={"task": "t", **fields}), 409)


def test_an_answer_has_what_the_contract_promises(api):
    api.report(runs(A, 91, 9) + runs(B, 2, 18))
    response = api.http.get("/v1/recommend?task=t&learner=ucb")
    answer = ok(response)
    assert response.headers["cache-control"] == "no-store"
    assert (answer["task"], answer["path"], answer["learner"], answer["mode"]) == ("t", A, "ucb", "learned")
    assert (answer["probability"], answer["k"], answer["warnings"]) == (1.0, 100 / 120, [])
    assert answer["success"] == pytest.approx({"mean": 0.906, "low": 0.838, "high": 0.952}, abs=0.001)
    assert [fallback["path"] for fallback in answer["fallbacks"]] == [B]
    assert answer["why"].endswith("it has worked in 91 of 100 runs.")


def test_stages_give_one_of_each_and_null_skips(api):
    api.put_task(stages=STAGES, learner="thompson")
    paths = drawn(api, 120)
    assert len(paths) == 8
    assert {("fetch", "parse"), ("browser", "clean", "llm")} < paths


def test_a_graphs_cycles_are_bounded(api):
    graph = {"start": ["a"], "edges": {"a": ["a", "b"]}, "end": ["b"], "max_steps": 3}
    api.put_task(graph=graph, learner="thompson")
    assert drawn(api) == {("a", "b"), ("a", "a", "b")}


def test_a_million_paths_are_searched_not_listed(api):
    api.put_task(stages=[[f"{stage}.{tool}" for tool in range(10)] for stage in range(6)])
    api.report(runs([f"{stage}.0" for stage in range(6)], 0, 5, failed_step=2))
    answer = api.recommend(done=["0.3"], avoid=[f"1.{tool}" for tool in range(9)])
    assert answer["path"][:2] == ["0.3", "1.9"]
    assert all(other["path"][:2] == ["0.3", "1.9"] for other in answer["fallbacks"])
    assert answer["fallbacks"]
    assert len(api.paths()) == 1


def test_a_declaration_is_an_allow_list_and_a_new_one_replaces_it(api):
    api.report(runs(C, 100))
    api.put_task(paths=[A, B], learner="thompson", cost_weight=2)
    assert drawn(api) == {tuple(A), tuple(B)}
    task = api.put_task(stages=[["x"]], cost_weight=None)
    assert (task["paths"], task["learner"], task["cost_weight"], task["outcomes"]) == (
        None,
        "thompson",
        0,
        100,
    )
    assert drawn(api, 5) == {("x",)}
    api.put_task(stages=None)
    assert drawn(api, 5) == {tuple(C)}


def test_the_empty_path_is_offered_only_once_it_has_worked(api):
    api.report(runs([], 0, 1))
    assert refusal(api)["type"] == "no-path"
    api.report(runs([], 1))
    assert api.recommend()["path"] == []


def test_compose_makes_new_paths_of_seen_transitions(api):
    api.report(runs(["a", "m", "x"], 1) + runs(["b", "m", "y"], 1))
    assert len(drawn(api, learner="thompson")) == 2
    api.put_task(compose=True)
    assert drawn(api, 100, learner="thompson") == {(first, "m", last) for first in "ab" for last in "xy"}


def test_thousands_of_seen_paths_still_find_the_best_and_honour_done(api):
    api.report([{"task": "t", "path": [f"s{n}", "x"], "success": False} for n in range(1500)] + runs(A, 100))
    assert api.get("/v1/tasks/t/learners/epsilon_greedy")["paths"][0]["path"] == A
    assert api.recommend(done=["s1000"])["path"] == ["s1000", "x"]


def test_done_and_avoid_shape_the_rest(api):
    api.put_task(stages=STAGES)
    api.report(runs(A, 0, 90, failed_step="fetch") + runs(A, 10))
    query = "/v1/recommend?task=t&done=fetch&avoid=fetch&avoid=clean&avoid=llm"
    answer = ok(api.http.get(query))
    assert (answer["path"], answer["probability"]) == (A, 1.0)
    assert answer["success"]["mean"] > 0.9
    api.report({"decision_id": answer["decision_id"], "success": True})
    assert api.get("/v1/tasks/t/outcomes")["items"][0]["done"] == ["fetch"]


def test_refusals_tell_their_causes_apart(api):
    api.put_task(paths=[A, B])
    assert refusal(api, done=["ocr"])["type"] == "off-path"
    assert refusal(api, avoid=["parse"])["type"] == "no-path"
    assert refusal(api, candidates=[C])["type"] == "no-path"
    api.lock(A)
    for fields in ({"avoid": ["fetch"]}, {"done": ["browser"]}, {"candidates": [B]}):
        assert refusal(api, **fields)["type"] == "locked"


def test_candidates_need_no_task_and_only_narrow_a_declaration(api):
    answer = api.recommend(candidates=[A, B, A])
    assert answer["probability"] == pytest.approx(0.5)
    assert api.items("/v1/tasks") == []
    api.report({"decision_id": answer["decision_id"], "success": True})
    api.put_task(paths=[A, B])
    assert drawn(api, 10, candidates=[B, C]) == {tuple(B)}


def test_context_in_a_query_is_typed_as_json(api):
    api.put_task(paths=[A])
    query = 'task=t&context={"a":1,"gone":null}&context.n=2.5&context.b=true&context.zip=007&context.s=NaN'
    api.report({"decision_id": ok(api.http.get(f"/v1/recommend?{query}"))["decision_id"], "success": True})
    context = api.get("/v1/tasks/t/outcomes")["items"][0]["context"]
    assert context == {"a": 1, "n": 2.5, "b": True, "zip": "007", "s": "NaN"}


def test_a_plus_may_arrive_as_a_space(api):
    api.put_task(paths=[A])
    assert ok(api.http.get("/v1/recommend?task=t&learner=ucb+recency"))["learner"] == "ucb+recency"


def test_params_reach_the_tasks_learner_at_once(api):
    api.report(runs(A, 92, 8) + runs(B, 4, 1))
    api.put_task(learner="ucb")
    assert api.recommend()["path"] == B
    (name,) = next(item for item in api.items("/v1/learners") if item["name"] == "ucb")["params"]
    api.put_task(params={name: 0.0})
    assert api.recommend()["path"] == A
    assert api.put_task(learner="thompson")["params"] == {name: 0.0}
    assert api.recommend()["learner"] == "thompson"


def test_fallbacks_go_round_the_weak_step(api):
    api.put_task(paths=[A, ["fetch", "llm"], B])
    api.report(
        runs(A, 180)
        + runs(A, 0, 20, failed_step="fetch")
        + runs(["fetch", "llm"], 170, 30)
        + runs(B, 100, 100)
    )
    answer = api.recommend(learner="ucb")
    assert (answer["path"], [other["path"] for other in answer["fallbacks"]]) == (A, [B])


def test_the_budget_leaves_out_only_paths_that_are_confidently_over_it(api):
    api.put_task(paths=[A, ["x"], C], fragility_budget=0.2, cost_weight=1.0, learner="thompson")
    api.report(runs(A, 50, 50, cost=0) + runs(["x"], 95, 5, cost=0.9) + runs(C, 1, 1, cost=0.9))
    assert tuple(A) not in drawn(api)
    assert {path for path, item in api.paths().items() if item["over_budget"]} == {tuple(A)}
    api.put_task(paths=[A, ["x"]], fragility_budget=0.001)
    answer = api.recommend()
    assert (answer["path"], answer["probability"]) == (["x"], 1.0)
    assert "fragility budget" in answer["warnings"][0]


def test_the_budget_holds_for_unrun_paths_of_a_large_space(api):
    stages = [[f"{stage}.{tool}" for tool in range(6)] for stage in range(4)]
    api.put_task(stages=stages, fragility_budget=0.3, learner="epsilon_greedy")
    for tool in range(5):
        api.report(runs([f"0.{tool}", "1.0", "2.0", "3.0"], 0, 40, failed_step=0))
    assert {path[0] for path in drawn(api, 30)} == {"0.5"}


def test_when_everything_fails_the_least_bad_path_is_flagged(api):
    api.report(runs(A, 20, 180) + runs(B, 0, 200))
    answer = api.recommend(learner="ucb")
    assert (answer["path"], answer["degraded"]) == (A, True)
    assert "degraded" in answer["warnings"][0]


@pytest.mark.parametrize("pin", [None, 0.3])
def test_the_stated_probability_is_how_often_a_path_comes(api, pin):
    api.report(runs(A, 14, 6) + runs(B, 4, 2) + runs(C, 2, 2))
    if pin:
        api.lock(C, k=pin)
    answers = [api.recommend(learner="thompson") for _ in range(800)]
    stated = {(tuple(answer["path"]), answer["probability"]) for answer in answers}
    assert len(stated) == 3
    assert sum(probability for _, probability in stated) == pytest.approx(1)
    seen = Counter(tuple(answer["path"]) for answer in answers)
    for path, probability in stated:
        assert seen[path] / len(answers) == pytest.approx(probability, abs=0.055)


def test_every_learner_answers_after_a_restart_and_with_huge_numbers(sqlite_url):
    with running(sqlite_url) as api:
        api.report(runs(A, 1, context={"x": 1e155}, user="ann") + runs(B, 0, 1, context={"x": -1e308}))
    with running(sqlite_url) as api:
        assert [item["name"] for item in api.items("/v1/learners")] == list(LEARNERS)
        for learner in LEARNERS:
            answer = api.recommend(learner=learner, context={"x": 1e308}, user="ann")
            assert answer["path"] in (A, B)
            assert 0 < answer["probability"] <= 1
            assert (
                0 <= answer["success"]["low"] <= answer["success"]["mean"] <= answer["success"]["high"] <= 1
            )


def test_a_good_past_does_not_hide_that_everything_fails_now(api):
    api.report(runs(A, 1000) + runs(B, 1000))
    assert api.recommend()["degraded"] is False
    api.report((runs(A, 0, 1, failed_step=1) + runs(B, 0, 1, failed_step=1)) * 40)
    assert api.recommend()["degraded"] is True


@pytest.fixture(scope="module")
def declared(tmp_path_factory):
    with running(f"sqlite:///{tmp_path_factory.mktemp('query') / 'trodden.db'}") as api:
        api.put_task(paths=[A])
        yield api


@given(st.text("%\\+x4eNu{}é0C3A9", max_size=12))
def test_a_query_is_decoded_as_urllib_decodes_it(declared, text):
    query = f"task=t&context.k=s{text}"
    try:
        expected = normalize("NFC", parse_qsl(query, errors="strict")[1][1])
    except UnicodeDecodeError:
        expected = None
    response = declared.http.get(f"/v1/recommend?{query}")
    if expected is None or "\0" in expected:
        problem(response, 422)
    else:
        declared.report({"decision_id": ok(response)["decision_id"], "success": True})
        assert declared.get("/v1/tasks/t/outcomes", limit=1)["items"][0]["context"] == {"k": expected}


def test_one_early_failure_does_not_put_a_path_over_the_budget(api):
    api.put_task(paths=[A, C], fragility_budget=0.1, learner="thompson")
    api.report(runs(A, 0, 1) + runs(C, 9, 1))
    assert api.recommend(candidates=[A])["warnings"] == []
    api.report(runs(A, 0, 2))
    assert "fragility budget" in api.recommend(candidates=[A])["warnings"][0]


@pytest.mark.parametrize("learner", ["auto", "thompson"])
def test_a_slump_shows_in_the_answer_and_counts_against_the_budget(api, learner):
    api.report(runs(C, 9, 1) + runs(A, 1000) + runs(A, 0, 40))
    answer = api.recommend(learner=learner, candidates=[A])
    assert answer["success"]["high"] < 0.2
    assert answer["why"].endswith("1,000 of 1,040 runs, but in 0 of its last 30.")
    assert "much worse" in answer["warnings"][0]
    api.put_task(fragility_budget=0.2)
    assert drawn(api, 10, learner=learner) == {tuple(C)}


def test_compose_keeps_every_seen_path_where_new_ones_would_be_too_many(api):
    rng = random.Random(0)
    seen = [[f"s{rng.randrange(50)}" for _ in range(40)] for _ in range(300)]
    api.put_task(compose=True)
    api.report([{"task": "t", "path": path, "success": True} for path in seen])
    assert all(item["allowed"] for item in api.paths().values())
    assert api.recommend(done=seen[7][:20])["path"] == seen[7]


def test_candidates_have_a_limit_in_steps(api):
    problem(
        api.http.post("/v1/recommend", json={"task": "t", "candidates": [["a"] * 500] * 201}), 422, "100,000"
    )


def test_a_fresh_start_after_a_decision_with_done_is_explained(api):
    api.put_task(paths=[A, B])
    outcome = {"decision_id": api.recommend(done=["fetch"])["decision_id"], "path": B, "success": True}
    problem(api.http.post("/v1/outcomes", json=outcome), 422, "decision's `done`")
    assert api.report(outcome | {"done": []})["accepted"] == 1
