"""POST /v1/traces in this process."""

import gzip
import json
import random

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

from tests.support.api import A, ok, running
from tests.support.pages import make_keys
from tests.traces.clock import (
    LEASE,
    WAIT,
    backlog,
    count,
    damage_spans,
    dying_before_release,
    forget,
    seek_reports,
    store_as_released,
    watching,
)
from tests.traces.making import TEAM, TEAM_PATHS, agent, as_protobuf, inferred, outcomes, request, span, tool

PROTOBUF = {"content-type": "application/x-protobuf"}
JSON = {"content-type": "application/json; charset=utf-8"}
ROOT, FETCH, PARSE = agent("t", 1, 0, 0, 9), tool("fetch", 2, 1, 1, 2), tool("parse", 3, 1, 3, 4)


@pytest.fixture(autouse=True)
def _no_counting_meanwhile(_isolated, monkeypatch):
    monkeypatch.setenv("TRODDEN_TRACE_WAIT_SECONDS", str(WAIT))


def send(api, *spans):
    return ok(api.http.post("/v1/traces", json=request(spans)))


def listed(api, task="t"):
    return api.items(f"/v1/tasks/{task}/outcomes")


def everything(api):
    return [
        (task["name"], run["path"]) for task in api.items("/v1/tasks") for run in listed(api, task["name"])
    ]


def test_spans_split_repeated_and_out_of_order_count_once(stored):
    for part in ([PARSE], [ROOT, ROOT], [FETCH, PARSE]):
        assert send(stored, *part) == {}
    count(stored)
    send(stored, ROOT, FETCH, PARSE)
    count(stored)
    assert everything(stored) == [("t", A)]


def test_however_late_each_span_comes_the_runs_end_up_right(stored):
    shuffler = random.Random(1)
    for trace in range(1, 5):
        for each in shuffler.sample(TEAM, len(TEAM)):
            send(stored, each | {"traceId": f"{trace:032x}"})
            count(stored)
    assert everything(stored) == sorted(TEAM_PATHS * 4)


def test_a_late_span_corrects_the_path_but_not_a_verdict_given_since(stored):
    send(stored, ROOT, FETCH)
    count(stored)
    ok(stored.http.patch(f"/v1/tasks/t/outcomes/{listed(stored)[0]['id']}", json={"success": False}))
    send(stored, PARSE)
    count(stored)
    assert [(run["path"], run["success"]) for run in listed(stored)] == [(A, False)]
    assert stored.path(A)["runs"] == 1


def test_a_run_moves_when_a_late_span_names_its_task(api):
    send(api, agent("a", 2, 1, 1, 8), tool("x", 3, 2, 2, 3))
    count(api)
    assert everything(api) == [("a", ["x"])]
    send(api, span(1, 0, 0, 9, {"trodden.task": "t"}))
    count(api)
    assert everything(api) == [("t", ["x"])]


def test_a_long_run_is_not_counted_before_its_root_or_its_stragglers_come(api):
    send(api, FETCH)
    count(api, later=3600)
    assert (everything(api), forget(api, later=7200)) == ([], 1)
    send(api, ROOT)
    count(api, later=1)
    assert everything(api) == []
    count(api)
    assert everything(api) == [("t", ["fetch"])]


def test_spans_are_dropped_in_time_and_a_replay_then_changes_nothing(stored):
    send(stored, ROOT, FETCH, PARSE, tool("orphan", 2, 1, 1, 2, trace=2))
    assert forget(stored, later=10**6) == 4
    count(stored)
    assert [forget(stored, later) for later in (WAIT + 60, WAIT + 3700, 90_000)] == [4, 1, 0]
    for part in (ROOT, FETCH):
        send(stored, part)
        count(stored)
    assert everything(stored) == [("t", A)]


def test_the_parts_of_a_graph_are_kept_for_the_span_round_them(api):
    send(api, inferred("AGENT", "agent", 2, 1, 1, 2), inferred("TOOL", "x", 3, 1, 3, 4))
    count(api)
    assert (everything(api), forget(api, later=7200)) == ([], 2)


def test_the_receiver_stores_what_an_import_of_the_same_spans_finds(api):
    send(api, *TEAM)
    count(api)
    for found in outcomes(TEAM):
        [run] = listed(api, found.pop("task"))
        steps = [{key: value for key, value in step.items() if value is not None} for step in run["steps"]]
        assert {key: run[key] for key in found} | {"steps": steps} == found


def test_when_space_runs_out_finished_traces_go_first(sqlite_url):
    with running(sqlite_url, trace_max_spans=2) as api:
        send(api, FETCH)
        send(api, agent("b", 1, 0, 0, 9, trace=2), tool("x", 2, 1, 1, 2, trace=2))
        count(api)
        assert forget(api, later=0) == 1
        send(api, ROOT)
        count(api)
        assert listed(api)[0]["path"] == ["fetch"]


def test_a_huge_trace_loses_plain_spans_and_keeps_its_run(api):
    plain = [span(number, 1, 0, 1) for number in range(10, 10_015)]
    assert send(api, *plain, FETCH, ROOT)["partialSuccess"]["rejectedSpans"] == "5"
    count(api)
    assert everything(api) == [("t", ["fetch"])]


def test_a_trace_whose_worker_died_after_reporting_is_taken_up_again(stored):
    send(stored, ROOT, FETCH)
    with dying_before_release():
        count(stored)
    send(stored, PARSE)
    count(stored, later=WAIT - 60)
    assert everything(stored) == [("t", ["fetch"])]
    count(stored, later=WAIT + LEASE)
    assert everything(stored) == [("t", A)]


def test_a_damaged_trace_holds_up_no_other(api):
    send(api, agent("damaged", 1, 0, 0, 9, trace=2))
    damage_spans(api)
    send(api, ROOT)
    count(api)
    assert everything(api) == [("t", [])]


def test_a_decision_gives_the_task_its_probability_and_the_steps_that_never_ran(api):
    api.put_task(paths=[A])
    said = {"trodden.decision_id": api.recommend(context={"a": 1})["decision_id"], "trodden.context.b": 2}
    send(api, agent("bot", 1, 0, 0, 9, said, error="E"), tool("fetch", 2, 1, 1, 2, error="E"))
    send(api, agent("bot", 1, 0, 0, 9, {"trodden.decision_id": "foreign"}, trace=2))
    count(api)
    [run] = listed(api)
    assert (run["path"], run["failed_step"], run["probability"], run["context"]) == (
        A,
        0,
        1,
        {"a": 1, "b": 2},
    )
    assert everything(api) == [("bot", []), ("t", A)]


def test_a_run_that_is_also_reported_counts_once_whichever_comes_first(stored):
    stored.put_task(paths=[A])
    early, late, never = (stored.recommend()["decision_id"] for _ in range(3))
    stored.report({"decision_id": early, "success": False})
    for trace, decision in enumerate((early, late, never), 1):
        send(stored, agent("bot", 1, 0, 0, 9, {"trodden.decision_id": decision}, trace=trace))
    count(stored)
    assert len(listed(stored)) == 3
    stored.report({"decision_id": late, "success": False, "id": "own"})
    seek_reports(stored)
    count(stored)
    told = [(run["decision_id"], run["success"]) for run in listed(stored)]
    assert sorted(told) == sorted([(early, False), (late, False), (never, True)])


def test_a_chain_whose_parent_never_comes_is_counted_a_minute_later(api):
    send(api, inferred("CHAIN", "t", 1, 7, 0, 9), FETCH)
    count(api)
    assert everything(api) == []
    count(api, later=WAIT + 60)
    assert everything(api) == [("t", ["fetch"])]


def test_spans_that_an_earlier_release_stored_are_counted(api):
    send(api, ROOT, tool("ask", 2, 1, 1, 2, error="GraphInterrupt"))
    store_as_released(api)
    count(api)
    assert listed(api)[0]["cancelled"]


@pytest.mark.parametrize(
    ("headers", "half"), [(JSON, rb"\ud83d"), (JSON, b"\xf0\x9f"), (PROTOBUF, b"\xed\xa0\xbd")]
)
def test_a_character_cut_in_half_spoils_nothing(api, headers, half):
    stand_in = "#" * len(half)
    said = {"input.value": f"Hello {stand_in}", "trodden.context.path": r"C:\ud83d 😀"}
    whole = request([agent("t", 1, 0, 0, 9, said), FETCH], {"host.name": stand_in})
    body = json.dumps(whole).encode() if headers is JSON else as_protobuf(whole)
    answer = api.http.post("/v1/traces", content=body.replace(stand_in.encode(), half), headers=headers)
    assert answer.status_code == 200
    count(api)
    assert [(run["path"], run["context"]) for run in listed(api)] == [(["fetch"], {"path": r"C:\ud83d 😀"})]


def test_a_rerouted_run_carries_its_earlier_steps(api):
    api.put_task(paths=[A])
    said = {"trodden.decision_id": api.recommend(done=["fetch"])["decision_id"]}
    send(api, agent("bot", 1, 0, 0, 9, said), PARSE)
    count(api)
    assert [(run["path"], run["done"]) for run in listed(api)] == [(A, ["fetch"])]


def test_a_run_that_cannot_be_stored_holds_up_no_other(api, caplog):
    endless = [tool("x", 10 + n, 1, n, n + 0.5, trace=2) for n in range(501)]
    send(
        api, ROOT, agent("long", 1, 0, 0, 600, trace=2), *endless, agent("ahead", 1, 0, 1e9, 1e9 + 1, trace=3)
    )
    count(api)
    assert everything(api) == [("ahead", []), ("t", [])]
    assert "was not counted: path" in caplog.text


def test_bad_spans_are_a_partial_success_and_bad_attributes_a_warning(api):
    unsure = agent("u", 1, 0, 0, 9, {"trodden.success": "maybe"}, trace=2)
    partial = send(api, ROOT, FETCH | {"spanId": "7uGbfsPBsXQ="}, unsure)["partialSuccess"]
    assert partial["rejectedSpans"] == "2"
    assert "hex" in partial["errorMessage"]
    assert "trodden.success" in partial["errorMessage"]
    warned = send(api, agent("w", 1, 0, 0, 9, {"trodden.reward": 7}, trace=3))["partialSuccess"]
    assert (warned["rejectedSpans"], warned["errorMessage"][:15]) == ("0", "trodden.reward:")
    count(api)
    assert everything(api) == [("t", []), ("w", [])]


def test_json_may_be_gzipped_with_capital_ids_plain_numbers_and_unknown_fields(api):
    root = ROOT | {
        "spanId": "ABCDEF0123456789",
        "startTimeUnixNano": int(ROOT["startTimeUnixNano"]),
        "new": [1],
    }
    body = gzip.compress(json.dumps(request([root, FETCH | {"parentSpanId": "abcdef0123456789"}])).encode())
    assert ok(api.http.post("/v1/traces", content=body, headers=JSON | {"content-encoding": "gzip"})) == {}
    count(api)
    assert everything(api) == [("t", ["fetch"])]


def test_protobuf_is_answered_in_protobuf(api):
    def post(body):
        response = api.http.post("/v1/traces", content=body, headers=PROTOBUF)
        assert response.headers["content-type"] == PROTOBUF["content-type"]
        return response.status_code, response.content

    assert post(b"") == (200, b"")
    nameless = otlp.ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [{"name": "x"}]}]}])
    status, body = post(nameless.SerializeToString())
    assert (status, otlp.ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans) == (
        200,
        1,
    )
    status, body = post(b"\xff\xff\xff")
    assert (status, Status.FromString(body).code) == (400, 3)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", JSON, 400),
        (b"[]", JSON, 400),
        (json.dumps(request([ROOT, 5])), JSON, 400),
        (json.dumps(request([ROOT | {"endTimeUnixNano": "soon"}])), JSON, 400),
        (b"{}", JSON | {"content-encoding": "gzip"}, 400),
        (gzip.compress(b" " * 2**20) * 129, JSON | {"content-encoding": "gzip"}, 413),
        (b"{}", {"content-type": "text/plain"}, 415),
    ],
    ids=range(7),
)
def test_a_refusal_is_a_status_message_and_stores_nothing(api, body, headers, status):
    response = api.http.post("/v1/traces", content=body, headers=headers)
    assert (response.status_code, sorted(response.json())) == (status, ["code", "message"])
    assert forget(api, later=0) == 0


def test_no_value_in_any_field_breaks_the_receiver(api, sqlite_url):
    def spoilt(value, odd):
        yield odd
        if isinstance(value, dict):
            yield from (value | {key: each} for key in value for each in spoilt(value[key], odd))
        elif value and isinstance(value, list):
            yield from ([each, *value[1:]] for each in spoilt(value[0], odd))

    whole = request(
        [span(1, 0, 0, 9, {"trodden.context.a": "b", "trodden.task": "t"}, error="E", kind=1, flags=0)]
    )
    odd_values = [None, [], {"a": 1}, "\0", -1, 1e300, True]
    statuses = {
        api.http.post("/v1/traces", json=body, headers=JSON).status_code
        for odd in odd_values
        for body in spoilt(whole, odd)
    }
    assert statuses == {200, 400}
    count(api)
    with watching(sqlite_url) as all_counted:
        assert all_counted()


def test_a_backlog_asks_exporters_to_wait(api):
    send(api, ROOT)
    with backlog():
        response = api.http.post("/v1/traces", json=request([FETCH]))
    assert (response.status_code, response.headers["retry-after"], response.json()["code"]) == (503, "1", 14)


def test_a_refusal_of_the_caller_is_in_otlps_own_shape(api):
    key = make_keys(api)["viewer"]["key"]
    for headers, status, code in (({}, 401, 16), ({"authorization": f"Bearer {key}"}, 403, 7)):
        response = api.http.post("/v1/traces", content=b"", headers=PROTOBUF | headers)
        assert (response.status_code, Status.FromString(response.content).code) == (status, code)
