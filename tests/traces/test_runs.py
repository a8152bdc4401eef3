"""Which runs a set of spans holds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.traces.making import TEAM, TEAM_PATHS, agent, inferred, outcomes, paths, span, tool

MCP = {"mcp.method.name": "tools/call"}


def test_a_failed_run_names_the_step_that_ended_it():
    spans = [
        agent("a", 1, 0, 0, 5, error="E"),
        tool("fetch", 2, 1, 1, 2),
        tool("parse", 3, 1, 2, 2.5, error="Bad"),
    ]
    assert outcomes(spans) == [
        {
            "task": "a",
            "id": f"otel-{1:032x}-{1:016x}",
            "at": "2025-06-15T15:06:40Z",
            "path": ["fetch", "parse"],
            "steps": [
                {"name": "fetch", "latency_ms": 1000, "success": True},
                {"name": "parse", "latency_ms": 500, "success": False, "error": "Bad"},
            ],
            "latency_ms": 5000,
            "success": False,
            "failed_step": 1,
        }
    ]


def test_each_nested_agent_is_a_step_of_its_caller_and_a_run_of_its_own():
    assert paths(TEAM) == TEAM_PATHS


def test_tools_side_by_side_are_one_step_that_fails_if_one_does():
    calls = [tool("web", 2, 1, 1, 3), tool("db", 3, 1, 2, 5, error="E"), tool("web", 4, 1, 4, 6)]
    [run] = outcomes([agent("a", 1, 0, 0, 9), *calls, tool("sum", 5, 1, 5.9995, 7), tool("sum", 6, 1, 7, 8)])
    assert run["path"] == ["db+web", "sum", "sum"]
    assert run["steps"][0] == {"name": "db+web", "latency_ms": 5000, "success": False, "error": "E"}


def test_one_call_seen_by_framework_client_and_server_is_one_step():
    both = {"openinference.span.kind": "TOOL", "tool.name": "add"}
    client = span(3, 2, 1.1, 1.9, MCP, "tools/call add", kind=3)
    server = tool("add", 4, 3, 1.2, 1.8, MCP | {"error.type": "tool_error"}, kind=2)
    [run] = outcomes([agent("a", 1, 0, 0, 9), tool("add", 2, 1, 1, 2, both), client, server])
    assert run["steps"] == [{"name": "add", "latency_ms": 1000, "success": False, "error": "tool_error"}]
    assert paths([agent("a", 2, 0, 0, 9), client]) == [("a", ["add"])]


def test_an_agent_seen_by_client_and_server_is_one_run_even_with_a_span_missing_between():
    inner = [agent("my_agent", 3, 2, 1, 8), tool("x", 4, 3, 2, 3)]
    assert paths([agent("my-agent", 1, 0, 0, 9), *inner]) == [("my_agent", ["x"])]


def test_a_tool_whose_parent_is_missing_does_not_go_to_an_agent_beside_it():
    assert paths([agent("sub", 2, 1, 0, 9), tool("x", 3, 1, 1, 2)]) == [("sub", [])]


def test_a_graph_in_openinference_is_one_run_and_its_inner_parts_none():
    inside = [
        inferred("AGENT", "agent", 2, 1, 1, 2),
        inferred("LLM", "chat", 3, 2, 1, 2, {"llm.cost.total": 0.25}),
        inferred("CHAIN", "tools", 4, 1, 3, 6),
        inferred("RETRIEVER", "docs", 5, 4, 3, 4),
        inferred("TOOL", "run", 6, 4, 4, 5, {"tool.name": "calc", "trodden.cost": 0.5}),
    ]
    assert outcomes(inside) == []
    [run] = outcomes([inferred("CHAIN", "support", 1, 0, 0, 9), *inside])
    assert (run["task"], run["path"], run["cost"]) == ("support", ["docs", "calc"], 0.75)


@pytest.mark.parametrize(
    ("error", "verdict"),
    [("langgraph.errors.GraphInterrupt", {"cancelled": True}), ("ParentCommand", {"success": True})],
)
def test_control_flow_is_no_failure(error, verdict):
    [run] = outcomes([agent("a", 1, 0, 0, 9, error=error), tool("ask", 2, 1, 1, 2, error=error)])
    assert {key: run[key] for key in ("success", "cancelled") if key in run} == verdict
    assert run["steps"][0].get("success") is not False


def test_a_cancel_needs_no_error_status():
    stopped = agent("a", 1, 0, 0, 9, error="CancelledError") | {"status": {}}
    assert outcomes([stopped])[0]["cancelled"]


def test_where_the_run_goes_on_a_call_cut_short_timed_out_and_one_held_back_never_ran():
    calls = [
        tool("slow", 2, 1, 1, 2, error="CancelledError"),
        tool("pay", 3, 1, 3, 4, error="ApprovalRequired"),
        tool("near", 4, 1, 5, 6),
        tool("far", 5, 1, 5, 6.1, error="CancelledError"),
        span(6, 1, 7, 8, {"gen_ai.operation.name": "chat"}),
    ]
    [run] = outcomes([agent("a", 1, 0, 0, 9), *calls])
    assert run["success"]
    assert [(step["name"], step["success"]) for step in run["steps"]] == [("slow", False), ("far+near", True)]


def test_a_retrieval_is_a_step():
    fetch = {"gen_ai.operation.name": "retrieval"}
    calls = [
        span(2, 1, 1, 2, fetch | {"gen_ai.data_source.id": "faq"}),
        span(3, 1, 3, 4, fetch, "retrieval wiki"),
    ]
    assert paths([agent("a", 1, 0, 0, 9), *calls]) == [("a", ["faq", "wiki"])]


def test_the_ai_sdks_metadata_gives_attributes():
    said = {"ai.operationId": "ai.generateText", "ai.telemetry.metadata.trodden.task": "trips"}
    assert paths([span(1, 0, 0, 9, said)]) == [("trips", [])]


@pytest.mark.parametrize("carrier", [0, 1, 2])
def test_attributes_count_on_the_agent_round_it_or_inside_it(carrier):
    said = [{}, {}, {}]
    said[carrier] = {"trodden.task": "t", "trodden.success": "false", "trodden.context.pages": 3}
    spans = [span(1, 0, 0, 9, said[0]), agent("a", 2, 1, 1, 8, said[1]), span(3, 2, 5, 6, said[2])]
    [run] = outcomes([*spans, tool("x", 4, 2, 2, 3)], {"trodden.context": '{"env": "prod"}'})
    assert (run["task"], run["path"], run["success"]) == ("t", ["x"], False)
    assert run["context"] == {"env": "prod", "pages": 3}


def test_a_task_copied_to_every_span_makes_no_more_runs():
    copied = [
        each | {"attributes": each["attributes"] + span(0, 0, 0, 0, {"trodden.task": "t"})["attributes"]}
        for each in TEAM
    ]
    assert paths(copied) == paths(TEAM, {"trodden.task": "t"}) == [("t", TEAM_PATHS[0][1]), *TEAM_PATHS[1:]]


def test_tools_without_an_agent_make_a_run_only_when_a_task_is_named():
    spans = [span(1, 0, 0, 9), tool("x", 2, 1, 1, 2)]
    assert paths(spans) == []
    assert paths(spans, {"trodden.task": "t"}) == [("t", ["x"])]
    assert paths([spans[0], tool("x", 2, 1, 1, 2, {"gen_ai.agent.name": "a"})]) == [("a", ["x"])]


def test_names_are_made_fit_and_stay_apart():
    calls = [tool("x" * 300 + "1", 2, 1, 1, 2), tool("x" * 300 + "2", 3, 1, 3, 4)]
    [(task, path)] = paths([agent("team/a\0b", 1, 0, 0, 9), *calls])
    assert (task, len(set(path)), len(path[0])) == ("team-a b", 2, 200)


def test_a_very_deep_trace_is_read():
    chain = [span(number, number - 1, 0, 9) for number in range(2, 5000)]
    assert paths([agent("a", 1, 0, 0, 9), *chain, tool("x", 5000, 4999, 1, 2)]) == [("a", ["x"])]


@st.composite
def tangles(draw):
    """Spans with any parents, which may be missing or go round in circles."""
    makers = [agent, tool, lambda name, *rest, **more: inferred("CHAIN", name, *rest, **more)]
    marks = [{}, {}, {"trodden.task": "t"}, {"trodden.success": False}, {"trodden.cancelled": True}]
    return [
        draw(st.sampled_from(makers))(
            draw(st.sampled_from(["a", "b", ""])),
            number,
            draw(st.integers(0, 10)),
            draw(st.integers(0, 4)),
            draw(st.integers(2, 6)),
            draw(st.sampled_from(marks)),
            error=draw(st.sampled_from([None, None, "E", "GraphInterrupt"])),
        )
        for number in range(1, draw(st.integers(2, 9)))
    ]


@given(tangles(), st.randoms(use_true_random=False))
def test_any_spans_give_valid_outcomes_whatever_their_order(spans, random):
    found = outcomes(spans)
    assert outcomes(random.sample(spans, len(spans))) == found
    ids = [outcome["id"] for outcome in found]
    assert len(set(ids)) == len(ids)


def test_a_plain_span_gives_its_cost_to_the_one_run_inside_it():
    spans = [span(1, 0, 0, 9, {"trodden.cost": 0.5}), agent("a", 2, 1, 1, 4), tool("x", 3, 2, 2, 3)]
    assert outcomes(spans)[0]["cost"] == 0.5
    assert [run.get("cost") for run in outcomes([*spans, agent("b", 4, 1, 5, 8)])] == [None, None]
