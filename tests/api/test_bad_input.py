"""Bad input gets an error that names its field, and stores nothing."""

import gzip
import json

import pytest

from tests.support.api import A, problem, running, runs

GOOD = {"task": "t", "path": A, "success": False}


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """One service for all: no request here may leave anything in it."""
    with running(f"sqlite:///{tmp_path_factory.mktemp('empty') / 'trodden.db'}") as api:
        yield api


@pytest.fixture(autouse=True)
def _nothing_is_stored(empty):
    before = empty.items("/v1/tasks"), empty.items("/v1/audit")
    yield
    assert (empty.items("/v1/tasks"), empty.items("/v1/audit")) == before


def name_of(value):
    return str(value)[:40]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"latency": 3}, ["latency", "did you mean 'latency_ms'"]),
        ({"probability": 0.5}, ["probability", "unknown"]),
        ({"success": "yes"}, ["success"]),
        ({"success": 1}, ["success"]),
        ({"success": None}, ["success", "required"]),
        ({"task": None}, ["task", "required"]),
        ({"task": "a/b"}, ["task", "'/'"]),
        ({"task": ".."}, ["task"]),
        ({"task": " "}, ["task", "blank"]),
        ({"task": "x" * 201}, ["task", "200"]),
        ({"path": "fetch"}, ["path"]),
        ({"path": ["a", "b\0"]}, ["path[1]", "U+0000"]),
        ({"path": ["a\u202eb"]}, ["path[0]", "U+202E"]),
        ({"path": ["\ud800"]}, ["body"]),
        ({"path": ["a"] * 501}, ["path", "500"]),
        ({"reward": 1.5}, ["reward"]),
        ({"reward": True}, ["reward"]),
        ({"cost": -1}, ["cost"]),
        ({"cost": float("nan")}, ["cost", "finite"]),
        ({"latency_ms": float("inf")}, ["latency_ms", "finite"]),
        ({"cost": 1e308}, ["cost"]),
        ({"context": {"a": float("nan")}}, ["context", "'a'", "finite"]),
        ({"context": {"a": 10**400}}, ["context", "finite"]),
        ({"context": {"a": {"b": 1}}}, ["context", "flat"]),
        ({"context": {"a": "\0"}}, ["context", "NUL"]),
        ({"context": {"a\n": 1}}, ["context", "printable"]),
        ({"context": {str(n): n for n in range(257)}}, ["context", "256"]),
        ({"failed_step": 2}, ["failed_step", "from 0"]),
        ({"failed_step": -1}, ["failed_step"]),
        ({"failed_step": True}, ["failed_step"]),
        ({"failed_step": "ocr"}, ["failed_step", "'ocr'"]),
        ({"path": ["a", "a"], "failed_step": "a"}, ["failed_step", "position"]),
        ({"success": True, "failed_step": 0}, ["failed_step", "succeeded"]),
        ({"done": ["fetch"], "failed_step": 0}, ["failed_step", "done"]),
        ({"done": ["parse"]}, ["done", "begin"]),
        ({"steps": [{"name": "parse"}]}, ["steps", "first steps"]),
        ({"steps": [{"name": "fetch", "success": True}], "failed_step": 0}, ["failed_step", "got past"]),
        ({"steps": [{"name": "fetch", "error": "\0"}]}, ["steps[0].error", "NUL"]),
        ({"steps": [{"name": "fetch", "ok": True}]}, ["steps[0].ok", "unknown"]),
        ({"steps": [{"name": "fetch", "eror": "x"}]}, ["steps[0].eror", "did you mean 'error'"]),
        ({"path": None, "steps": [{"name": "fetch", "success": False}]}, ["path", "required"]),
        ({"decision_id": "a b"}, ["decision_id", "unchanged"]),
        ({"at": 1700000000}, ["at", "ISO 8601"]),
        ({"at": "yesterday"}, ["at", "ISO 8601"]),
        ({"at": "0001-01-01T00:00:00+14:00"}, ["at", "1970"]),
        ({"at": "2999-01-01T00:00:00Z"}, ["at", "future"]),
        ({"decision_id": "made-up"}, ["decision_id", "did not issue"]),
    ],
    ids=name_of,
)
def test_a_bad_outcome(empty, change, words):
    problem(empty.http.post("/v1/outcomes", content=json.dumps(GOOD | change)), 422, *words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"paths": []}, ["paths"]),
        ({"paths": [A], "stages": [A]}, ["stages", "one declaration"]),
        ({"stages": [[]]}, ["stages[0]"]),
        ({"stages": [[f"a{n}", f"b{n}", None] for n in range(500)]}, ["stages", "intricate"]),
        ({"graph": {"start": ["a"], "edges": {"a": ["b"]}, "end": ["c"]}}, ["graph", "no path"]),
        ({"graph": {"start": ["a"], "edges": {}}}, ["graph.end", "required"]),
        ({"learner": "magic"}, ["learner", "thompson"]),
        ({"learner": "ucb", "params": {"nope": 1}}, ["params.nope", "ucb takes"]),
        ({"learner": "thompson", "params": {"prior_successes": -1}}, ["params.prior_successes"]),
        ({"learner": "thompson", "params": {"prior_successes": float("nan")}}, ["params"]),
        ({"k_window": 0}, ["k_window"]),
        ({"k_window": 10**30}, ["k_window"]),
        ({"cost_weight": -1}, ["cost_weight"]),
        ({"auto_lock_at": 2}, ["auto_lock_at"]),
        ({"cost_wieght": 1}, ["did you mean 'cost_weight'"]),
    ],
    ids=name_of,
)
def test_a_bad_task(empty, body, words):
    problem(empty.http.put("/v1/tasks/t", content=json.dumps(body)), 422, *words)


@pytest.mark.parametrize(
    ("target", "status", "word"),
    [
        ("/v1/recommend", 422, "task"),
        ("/v1/recommend?task=t", 404, "no task"),
        ("/v1/recommend?task=t&task=u", 422, "once"),
        ("/v1/recommend?task=t&lerner=ucb", 422, "'learner'"),
        ("/v1/recommend?task=%ff", 422, "UTF-8"),
        ("/v1/recommend?task=%00", 422, "task"),
        ("/v1/recommend?task=t&context=[1]", 422, "context"),
        ("/v1/recommend?task=t&context={", 422, "context"),
        ("/v1/recommend?task=t&context.a=1e999", 422, "context.a"),
        ("/v1/recommend?task=t&candidates=a", 422, "POST"),
        ("/v1/tasks?limit=1001", 422, "limit"),
        ("/v1/tasks?cursor=nonsense", 422, "cursor"),
        ("/v1/audit?cursor=ImEi", 422, "cursor"),
        ("/v1/tasks?page=2", 422, "page"),
        ("/v1/tasks/a%2Flock", 422, "'/'"),
        ("/v1/tasks/a%00", 422, "printable"),
        ("/v1/tasks/t/paths", 404, "no task"),
        ("/v1/nothing", 404, "route"),
        ("/v1/outcomes", 405, "method"),
    ],
)
def test_a_bad_url(empty, target, status, word):
    problem(empty.http.get(target), status, word)


@pytest.mark.parametrize("body", [b"", b"{", b"null", b"[1]", b"\xff\xfe", b"[" * 100_000], ids=name_of)
def test_a_body_that_is_no_outcome(empty, body):
    problem(empty.http.post("/v1/outcomes", content=body), 422)


def test_an_array_past_its_limit(empty):
    problem(empty.http.post("/v1/outcomes", json=runs(A, 10_001)), 422, "10,000")


def test_a_body_past_its_limit_however_it_is_sent(empty):
    huge = b" " * (16 * 2**20 + 1)
    problem(empty.http.post("/v1/outcomes", content=huge), 413, "16 MiB")
    problem(empty.http.post("/v1/outcomes", content=iter([huge])), 413, "16 MiB")
    problem(
        empty.http.post("/v1/outcomes", content=gzip.compress(huge), headers={"Content-Encoding": "gzip"}),
        413,
    )


def test_a_broken_or_unknown_encoding(empty):
    cut = gzip.compress(json.dumps(GOOD).encode())[:-6]
    problem(empty.http.post("/v1/outcomes", content=cut, headers={"Content-Encoding": "gzip"}), 400, "gzip")
    problem(empty.http.post("/v1/outcomes", content=b"{}", headers={"Content-Encoding": "br"}), 415, "gzip")


def test_too_many_context_keys_in_one_task(empty):
    outcomes = [GOOD | {"context": {f"{n}.{key}": 1 for key in range(256)}} for n in range(5)]
    problem(empty.http.post("/v1/outcomes", json=outcomes), 422, "[4].context", "1,024")
