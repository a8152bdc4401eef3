"""JSON of any size, and files of traces."""

import base64
import gzip
import json

import pytest

from tests.imports.reading import check, read
from tests.traces.making import TEAM, TEAM_PATHS, outcomes, request, span, tool

RUN = {"task": "t", "path": ["a"], "success": True, "cost": 12.5, "context": {"batches": 'x\\"é', "spans": 3}}


@pytest.mark.parametrize("cut", [1, 7, 49, 56, 64, 80, 111, 115, 117, 120])
def test_items_and_their_lines_are_the_same_wherever_chunks_end(cut):
    """The file is read a mebibyte at a time, so the spaces put the first piece's end `cut` into the items."""
    items = f"{json.dumps(RUN)},\n\n12345.5e3,\n{json.dumps(RUN)},\n{{oops}}, {{}}]"
    found, bad, _ = check("[\n".ljust(2**20 - cut) + items)
    assert [run["context"] for run in found] == [RUN["context"]] * 2
    assert bad[0] == "line 4, item 2: not a JSON object"
    assert bad[1].startswith("line 6: not valid JSON")


@pytest.mark.parametrize("top", ["{oops", "[]", "Runs of today"])
def test_json_lines_with_a_bad_first_line_is_still_json_lines(top):
    found, [bad], _ = check(f"{top}\n{json.dumps(RUN)}\n")
    assert (len(found), bad[:7]) == (1, "line 1:")


@pytest.mark.parametrize(
    "content", ["[" + json.dumps(RUN), "[\n" + "[" * 100_000, "// runs\n[\n{]"], ids=range(3)
)
def test_broken_json_is_a_bad_row(content):
    assert "not valid JSON" in check(content).bad[0]


def as_tempo(each):
    ids = {
        key: base64.b64encode(bytes.fromhex(each[key])).decode()
        for key in ("traceId", "spanId", "parentSpanId")
    }
    return each | ids | ({"status": {"code": "STATUS_CODE_ERROR"}} if "status" in each else {})


def as_jaeger(each):
    def tags(holder):
        return [{"key": it["key"], "value": next(iter(it["value"].values()))} for it in holder["attributes"]]

    start, end = int(each["startTimeUnixNano"]) // 1000, int(each["endTimeUnixNano"]) // 1000
    parent = {"refType": "CHILD_OF", "traceID": "1", "spanID": each["parentSpanId"]}
    return {
        "traceID": "1",
        "spanID": each["spanId"].lstrip("0"),
        "operationName": each["name"],
        "references": [parent] if each["parentSpanId"] else [],
        "startTime": start,
        "duration": end - start,
        "tags": [*tags(each), {"key": "error", "value": "status" in each}],
        "logs": [{"fields": tags(event)} for event in each.get("events", ())],
    }


TRACE_FILES = {
    "otlp": json.dumps(request(TEAM), indent=1),
    "a collector's lines, with repeats": "\n".join(json.dumps(request([each])) for each in TEAM[::-1] + TEAM),
    "an array of requests": json.dumps([request(TEAM[:4]), request(TEAM[4:])]),
    "gzip": gzip.compress(json.dumps(request(TEAM)).encode("utf-16")),
    "numbers as text": json.dumps(request(TEAM)).replace('"code": 2', '"code": "2"'),
    "tempo": json.dumps({"batches": request(map(as_tempo, TEAM))["resourceSpans"]}),
    "tempo's second api": json.dumps({"trace": request(map(as_tempo, TEAM)), "metrics": {}}),
    "jaeger": json.dumps({"data": [{"traceID": "1", "spans": list(map(as_jaeger, TEAM))}], "errors": None}),
    "one jaeger trace": json.dumps({"traceID": "1", "spans": list(map(as_jaeger, TEAM))}),
}


@pytest.mark.parametrize("name", TRACE_FILES)
def test_every_trace_format_gives_the_same(name):
    found = read(TRACE_FILES[name])
    assert [(run["task"], run["path"]) for run in found] == TEAM_PATHS
    assert found == outcomes(TEAM)


def test_a_bad_span_is_named_and_tools_alone_need_a_task():
    content = json.dumps(request([span(1, 0, 0, 9), tool("x", 2, 1, 1, 2), span(3, 1, 0, 1, traceId="?")]))
    found, [bad], notes = check(content)
    assert (found, "a trace id must be" in bad, "holds no agent run" in notes) == ([], True, True)
    assert [run["path"] for run in check(content, task="t").outcomes] == [["x"]]


@pytest.mark.parametrize(
    ("name", "runs"), [("tempo_agent", 1), ("jaeger_agent", 1), ("otlp_spec_example", 0)]
)
def test_recorded_traces(shared_data, name, runs):
    found, bad, notes = check((shared_data / "traces" / f"{name}.json").read_bytes())
    told = [(run["task"], run["path"], run["success"]) for run in found]
    assert (told, bad) == ([("helm_agent", ["helm_list_releases"], True)] * runs, [])
    assert ("holds no agent run" in notes) == (not runs)
