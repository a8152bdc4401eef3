"""Lists, and requests that are wrong or odd."""

import json

from tests.runs.leading import TRACEBACK, Led, led
from tests.support.api import ok, problem


def test_runs_and_steps_are_listed_in_pages(stored):
    first = led(stored, "fetch parse")
    stored.put_task("other", paths=[["a"]])
    ids = [first.started["id"], Led(stored).started["id"], Led(stored, "other").started["id"]]
    first.step(), first.step(), first.finish()
    page = stored.get("/v1/runs", limit=2)
    rest = stored.get("/v1/runs", cursor=page["next"])
    assert [run["id"] for run in page["items"] + rest["items"]] == ids[::-1]
    assert [run["id"] for run in stored.items("/v1/runs", task="t", status="open")] == ids[1:2]
    page = stored.get(f"{first.url}/steps", limit=1)
    rest = stored.get(f"{first.url}/steps", cursor=page["next"])
    assert ([step["step"] for step in page["items"] + rest["items"]], rest["next"]) == (
        ["fetch", "parse"],
        None,
    )


def test_bad_requests_name_their_field_and_store_nothing(stored):
    run = led(stored, "fetch")
    run.step()
    for what, body, word in [
        ("steps", {"step": "fetch"}, "exit_code"),
        ("steps", {"success": True}, "which one ran"),
        ("steps", {"success": True, "stdrr": ""}, "did you mean 'stderr'"),
        ("steps", {"exit_code": 2**70}, "exit_code"),
        ("milestones", {"summary": " "}, "blank"),
        ("milestones", {"summary": "a\0"}, "NUL"),
        ("finish", {}, "success"),
        ("finish", {"success": True, "reward": 2}, "reward"),
    ]:
        problem(run.post(what, **body), 422, word)
    for body in (
        {"goal": ""},
        {"invariants": ["a"] * 101},
        {"id": "a/b"},
        {"learner": "x"},
        {"max_tries": 0},
    ):
        problem(stored.http.post("/v1/runs", json={"task": "t", **body}), 422, *body)
    problem(stored.http.post(f"{run.url}/steps", content=b"{"), 422, "JSON")
    problem(stored.http.post("/v1/runs", json={"task": "absent"}), 404, "absent")
    problem(stored.http.get("/v1/runs/absent/context"), 404, "absent")
    problem(stored.http.get("/v1/runs/a%00"), 422, "printable")
    problem(stored.http.get("/v1/runs?status=done"), 422, "status")
    assert [(run["steps"], run["milestones"], run["status"]) for run in stored.items("/v1/runs")] == [
        (1, 0, "open")
    ]


def test_binary_junk_is_taken_however_it_is_spelt(stored):
    run = led(stored, "fetch")
    junk = bytes(range(256)).decode(errors="surrogateescape")
    body = json.dumps({"exit_code": 1, "stderr": junk + TRACEBACK, "thought": "\0 \\udc80 🙂"}).encode()
    for content in (body, body.replace(b"\\udc81", b"\x81")):
        answer = ok(stored.http.post(f"{run.url}/steps", content=content))
        assert (answer["fact"]["line"], answer["thought"]) == (41, "\\udc80 🙂")


def test_reported_errors_are_grouped_by_cause(api):
    errors = [TRACEBACK, TRACEBACK.replace("41", "57"), *(f"no reply from 10.0.0.{n}:443" for n in range(3))]
    api.report(
        [
            {"task": "t", "path": ["a"], "success": False, "steps": [{"name": "a", "error": error}]}
            for error in errors
        ]
    )
    assert api.steps()["a"]["errors"] == [
        {"error": "no reply from <address>", "count": 3},
        {"error": "KeyError: 'price'", "count": 2},
    ]
