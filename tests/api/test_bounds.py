"""However a request is shaped and however much is stored, the server's memory stays bounded."""

import gzip
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.api import A, Api, ok, problem, runs
from tests.support.servers import Server
from tests.traces.making import agent, as_protobuf, request
from trodden.domain import json_text
from trodden.domain.errors import invalid

linux = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")

JSON, PROTOBUF, FORM = "application/json", "application/x-protobuf", "application/x-www-form-urlencoded"
NESTED = b"[" + b",".join([b"[" * 100 + b"]" * 100] * 9000) + b"]"
OUTCOME = b'{"task":"t","path":["a"],"success":true,"context":{"a":%s}}'
SPANS = b'{"resourceSpans":[{"scopeSpans":[{"spans":%s}]}]}'


def array(item, count):
    return b"[" + (item + b",") * (count - 1) + item + b"]"


def unknown_fields(count=1_000_000):
    return b"{" + b",".join(b'"%d":0' % n for n in range(count)) + b"}"


def within(content, *numbers):
    """Protobuf: the content of these fields, from the outside in."""
    for number in reversed(numbers):
        length = bytes(len(content) >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21))
        content = bytes([number << 3 | 2]) + length + content
    return content


def empties(number):
    return bytes([number << 3 | 2, 0]) * 8_000_000


def growth_mb(server, work):
    """How far the server's peak memory rises above what it holds now, and the work's result."""

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1024

    process = Path(f"/proc/{server.process.pid}")
    (process / "clear_refs").write_text("5")
    before, result = peak(), work()
    return peak() - before, result


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('bounds') / 'trodden.db'}") as server:
        yield server


EXCESSES = {
    "nested": ("POST /v1/outcomes", JSON, lambda: OUTCOME % NESTED, 422, "30,000"),
    "nested item": ("POST /v1/import", JSON, lambda: array(OUTCOME % NESTED, 8), 422, "[0]"),
    "nested unclosed": ("POST /v1/outcomes", JSON, lambda: b"[" + NESTED[:-1], 422, "EOF"),
    "nested after the end": ("POST /v1/outcomes", JSON, lambda: b"[]" + NESTED * 2, 422, "10,000"),
    "nested ask": ("POST /v1/recommend", JSON, lambda: OUTCOME % NESTED, 422, "30,000"),
    "nested params": ("PUT /v1/tasks/t", JSON, lambda: b'{"params":{"a":%s}}' % NESTED, 422, "30,000"),
    "many params": ("PUT /v1/tasks/t", JSON, lambda: b'{"params":{"a":%s}}' % array(b"0", 590_000), 422, "a"),
    "nested run": ("POST /v1/runs", JSON, lambda: OUTCOME % NESTED, 422, "30,000"),
    "nested plan": ("POST /v1/analyze", JSON, lambda: b'{"plan":%s]}' % NESTED[: 201 * 5000], 422, "node"),
    "fields": ("POST /v1/outcomes", JSON, unknown_fields, 422, "30,000"),
    "fields of a step": ("POST /v1/runs/r/steps", JSON, unknown_fields, 422, "30,000"),
    "fields of a plan": ("POST /v1/analyze", JSON, lambda: unknown_fields(100_000), 422, "unknown"),
    "items": ("POST /v1/outcomes", JSON, lambda: array(b"{}", 5_000_000), 422, "10,000"),
    "steps": ("POST /v1/outcomes", JSON, lambda: b'{"path":%s}' % array(b'""', 5_000_000), 422, "600,000"),
    "escapes": ("POST /sign-in", FORM, lambda: b"a=" + b"%41" * 5_000_000, 422, "1,200,000"),
    "resources": ("POST /v1/traces", PROTOBUF, lambda: empties(1), 413, "500,000"),
    "scopes": ("POST /v1/traces", PROTOBUF, lambda: within(empties(2), 1), 413, "500,000"),
    "spans": ("POST /v1/traces", PROTOBUF, lambda: within(empties(2), 1, 2), 413, "500,000"),
    "events": ("POST /v1/traces", PROTOBUF, lambda: within(empties(11), 1, 2, 2), 413, "500,000"),
    "values": ("POST /v1/traces", PROTOBUF, lambda: within(empties(1), 1, 2, 2, 9, 2, 5), 413, "500,000"),
    "JSON spans": ("POST /v1/traces", JSON, lambda: SPANS % array(b"{}", 5_000_000), 413, "500,000"),
    "JSON events": (
        "POST /v1/traces",
        JSON,
        lambda: SPANS % b'[{"events":%s}]' % array(b"{}", 5_000_000),
        413,
        "500,000",
    ),
}


@linux
@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused_before_it_is_built(server, name):
    route, kind, make, status, word = EXCESSES[name]
    body, headers = make(), {"Content-Type": kind}
    if kind != FORM:
        body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
    grown, answer = growth_mb(
        server, lambda: server.http.request(*route.split(), content=body, headers=headers)
    )
    assert (answer.status_code, word.encode() in answer.content) == (status, True), answer.content[:300]
    assert grown < 200


@linux
@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
def test_large_batches_of_spans_are_taken_in_turn(server, kind):
    said = {"gen_ai.output.messages": "word " * 20_000}
    spans = request(agent("large", 1, 0, 0, 9, said, trace=trace) for trace in range(1, 513))
    body, headers = json.dumps(spans).encode(), {"Content-Type": kind}
    if kind == PROTOBUF:
        body, headers = gzip.compress(as_protobuf(spans), 1), headers | {"Content-Encoding": "gzip"}

    def send(_):
        return server.http.post("/v1/traces", content=body, headers=headers, timeout=60).status_code

    with ThreadPoolExecutor(8) as pool:
        grown, statuses = growth_mb(server, lambda: set(pool.map(send, range(8))))
    # Together they are 410 MB. Reading one takes up to 220, since it is copied as it is unpacked.
    assert (statuses, grown < 320) == ({200}, True), grown


def test_the_fullest_requests_are_taken(api):
    names = [f"s{n}" for n in range(10_000)]
    api.put_task("stages", stages=[["a"] * 1000] * 500)
    edges = {name: ["s0"] for name in names}
    api.put_task("graph", graph={"start": names, "edges": edges, "end": names, "max_steps": 2})
    api.put_task("paths", paths=[[name] for name in names])
    step = {"name": 'a\\"[{,:', "success": True, "cost": 1, "latency_ms": 1, "error": "[{,:" * 30}
    full = runs([step["name"]] * 500, 20, steps=[step] * 500, context=dict.fromkeys(names[:256], 1))
    assert api.report(full + runs(A, 9980))["accepted"] == 10_000


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (b',{"pth":[]}]', ["[1000].pth", "did you mean 'path'"]),
        (b",1]", ["[1000]", "object"]),
        (b",[]]", ["[1000]", "object"]),
        (b',{"task"}]', ["[1000]", "Invalid JSON"]),
        (b",]", ["trailing comma"]),
        (b"{}]", ["Invalid JSON"]),
        (b"}", ["Invalid JSON"]),
        (b',{"task":"', ["EOF"]),
        (b"] []", ["more after"]),
    ],
)
def test_a_long_array_with_a_bad_end_stores_nothing(server, ending, words):
    body = json.dumps(runs(A, 1000, task="long")).encode()[:-1] + ending
    problem(server.http.post("/v1/outcomes", content=body), 422, *words)
    problem(server.http.get("/v1/tasks/long"), 404)


TEXT = st.text('\\"[]{},:é', max_size=6)
VALUES = st.recursive(
    TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8
)


@given(st.lists(VALUES, max_size=5), st.integers(1, 20))
def test_text_is_cut_where_its_items_end_whatever_its_strings_hold(items, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "CHUNK", chunk)
        outline, parts = json_text.split(json.dumps(items).encode(), 1, 5, invalid("body", "too many"))
    assert [json.loads(bytes(part)) for part in parts] == [
        item for item in items if isinstance(item, list | dict)
    ]
    assert list(map(type, json.loads(outline))) == list(map(type, items))


@linux
def test_large_outcomes_are_read_a_few_at_a_time(database_url, serve):
    writer, large = serve(database_url), runs(A, 20, context={f"k{n}": "x" * 2000 for n in range(250)})
    ids = [key for _ in range(12) for key in Api(writer.http).report(large)["ids"]]
    writer.kill()
    server = serve(database_url)
    api = Api(server.http)

    def read_it_all():
        assert [item["id"] for item in api.items("/v1/tasks/t/outcomes")] == ids[::-1]
        exported = map(json.loads, api.http.get("/v1/export").content.splitlines())
        assert [line["id"] for line in exported if "id" in line] == ids
        assert "before=" in api.http.get("/tasks/t/outcomes").text
        clashes = [runs(A, 1, id=key)[0] for key in ids]
        problem(api.http.post("/v1/outcomes", json=clashes), 409, ids[0])

    assert growth_mb(server, read_it_all)[0] < 100
    assert ok(api.http.get("/v1/tasks/t"))["outcomes"] == len(ids)
