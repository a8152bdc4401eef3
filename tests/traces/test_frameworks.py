"""Spans that the real instrumentations emitted, as recording/record.py saved them."""

import gzip
import json
from functools import cache
from pathlib import Path

import pytest

from tests.imports.reading import read
from tests.traces.clock import WAIT, all_tables_as_text, count
from tests.traces.making import as_protobuf, pairs, spans_in

RECORDED = Path(__file__).with_name("recorded")
# Each run as "task: steps -> verdict". A step that failed has "!", and one that did not end has "?".
USUAL = {
    "works": ["{}: find pay -> worked"],
    "recovers": ["{}: broken! pay -> worked"],
    "fails": ["{}: find -> failed"],
    "paused": ["{}: find ask? -> cancelled"],
    "cancelled_in_tool": ["{}: find slow? -> cancelled"],
    "cancelled_in_model": ["{}: find -> cancelled"],
    # The second half is left out.
    "resumed": ["{}: find ask? -> cancelled"],
}
HANDOFFS = {
    "handoff": [
        "Agent workflow: triage refunds -> worked",
        "triage: find handoff to refunds -> worked",
        "{}: pay -> worked",
    ],
    "handoff_fails": [
        "Agent workflow: triage refunds! -> failed",
        "triage: find handoff to refunds -> worked",
        "{}: pay -> failed",
    ],
}
NO_SPAN_FOR_A_HELD_TOOL = dict.fromkeys(("paused", "resumed"), ("{}: find -> cancelled",))
AI_SDK = {
    **NO_SPAN_FOR_A_HELD_TOOL,
    "streamed_works": USUAL["works"],
    "streamed_fails": USUAL["fails"],
    "unnamed": ["shop: find pay -> worked"],
    "one_step": ["{}: find -> worked"],
}
OWN = {
    "pydantic_ai": {"paused_before_tool": ["{}: find -> cancelled"]},
    "openai_agents": {
        "paused": ["{}: find ask -> cancelled"],
        "private": USUAL["works"],
        **HANDOFFS,
    },
    "openai_agents_js": HANDOFFS | NO_SPAN_FOR_A_HELD_TOOL,
    "langgraph": {
        "paused_in_node": ["{}: find -> cancelled"],
        "breakpoint_resumed": ["{}:  -> cancelled"],
        "breakpoint": ["{}:  -> cancelled"],
        "unnamed": ["LangGraph: booking_agent -> worked"],
    },
    "langgraph_js": {},
    "crewai": {
        "paused": ["refunds.kickoff: find -> cancelled"],
        "unnamed": [
            "Crew.kickoff: scout._execute_core clerk._execute_core -> worked",
            "scout._execute_core: find -> worked",
            "clerk._execute_core: pay -> worked",
        ],
    },
    "crewai_events": {
        "unnamed": ["crew.kickoff: scout clerk -> worked", "scout: find -> worked", "clerk: pay -> worked"]
    },
    "strands": {
        "paused": ["{}: find ask -> cancelled"],
        "resumed": ["{}: find ask -> cancelled"],
        "cancelled_in_tool": ["{}: find slow -> cancelled"],
        "paused_in_latest_conventions": ["{}: find ask -> cancelled"],
        "stopped": ["{}: find stop -> cancelled"],
        "error_result": ["{}: refuses! pay -> worked"],
    },
    "strands_js": {"paused": ["{}: find ask -> cancelled"], "resumed": ["{}: find ask -> cancelled"]},
    "vercel_ai_6": AI_SDK | {"streamed_cancelled_in_tool": USUAL["cancelled_in_tool"]},
    "vercel_ai_7": AI_SDK | {"streamed_cancelled_in_tool": ["{}: find slow -> cancelled"]},
}
TASKS = {"crewai": "clerk._execute_core", "crewai_events": "clerk"}


@cache
def scenes(framework):
    with gzip.open(RECORDED / f"{framework}.jsonl.gz") as file:
        return {scene["scene"]: {"resourceSpans": scene["resourceSpans"]} for scene in map(json.loads, file)}


def told(run):
    marks = {True: "", False: "!", None: "?"}
    steps = " ".join(step["name"] + marks[step.get("success")] for step in run.get("steps", ()))
    verdict = "cancelled" if run.get("cancelled") else "worked" if run["success"] else "failed"
    # JavaScript's spelling of a handoff.
    return f"{run['task']}: {steps} -> {verdict}".replace("handoff_to_", "handoff to ")


def expected(framework, scene):
    return sorted(run.format(TASKS.get(framework, "refunds")) for run in (USUAL | OWN[framework])[scene])


@pytest.mark.parametrize("framework", OWN)
def test_each_scene_is_read_as_it_was_played(framework):
    found = {name: sorted(map(told, read(json.dumps(scene)))) for name, scene in scenes(framework).items()}
    assert found == {name: expected(framework, name) for name in found}
    assert {"works", "recovers", "fails", *OWN[framework]} <= found.keys()


def test_the_receiver_reads_them_alike_in_protobuf_and_keeps_no_content(api):
    for scene in (scene for framework in OWN for scene in scenes(framework).values()):
        headers = {"content-type": "application/x-protobuf"}
        assert api.http.post("/v1/traces", content=as_protobuf(scene), headers=headers).status_code == 200
    count(api, later=WAIT)
    runs = [run for task in api.items("/v1/tasks") for run in api.items(f"/v1/tasks/{task['name']}/outcomes")]
    played = [run for framework in OWN for scene in scenes(framework) for run in expected(framework, scene)]
    assert sorted(map(told, runs)) == sorted(played)
    held = all_tables_as_text(api)
    assert not [words for words in ("Refund my", "till is shut", "model is down", "May I") if words in held]


@pytest.mark.parametrize("framework", ["openai_agents", "vercel_ai_6", "vercel_ai_7"])
def test_tokens_are_priced_once_and_the_request_is_found(framework):
    [run] = read(json.dumps(scenes(framework)["works"]))
    # Three calls of gpt-4o, at $2.50 and $10 for a million tokens.
    assert (run["cost"], run["text"]) == (pytest.approx(3 * (1000 * 2.5 + 100 * 10) / 1e6), "Refund my order")


@pytest.mark.parametrize("framework", ["langgraph", "langgraph_js"])
def test_a_graph_counts_without_its_parent_but_its_nodes_do_not_without_the_graph(framework):
    scene = json.loads(json.dumps(scenes(framework)["works"]))
    [root] = (span for span in spans_in(scene) if span["name"] == "refunds")
    root["parentSpanId"] = "1" * 16
    assert list(map(told, read(json.dumps(scene)))) == expected(framework, "works")
    for scope in scene["resourceSpans"][0]["scopeSpans"]:
        scope["spans"] = [span for span in scope["spans"] if span["name"] not in ("refunds", "agent")]
    assert read(json.dumps(scene)) == []


@pytest.mark.parametrize("framework", ["langgraph", "pydantic_ai"])
def test_a_span_that_names_the_task_hides_no_pause_and_no_resumption(framework):
    scene = json.loads(json.dumps(scenes(framework)["resumed"]))
    for root in [each for each in spans_in(scene) if "parentSpanId" not in each]:
        wrapper = root | {"spanId": "1" * 16, "name": "job", "attributes": pairs({"trodden.task": "own"})}
        root["parentSpanId"] = wrapper["spanId"]
        scene["resourceSpans"].append({"scopeSpans": [{"spans": [wrapper]}]})
    assert list(map(told, read(json.dumps(scene)))) == ["own: find ask? -> cancelled"]
