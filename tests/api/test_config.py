"""Settings as a file, and writes on a condition."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.api import A, B, iso, ok, problem, running, runs
from tests.support.browser import serving
from tests.support.pages import bearer, submit, visit, words
from trodden.cli.main import app
from trodden.domain.fields import check_task_name
from trodden.domain.scope import EVERY_TASK
from trodden.tasks import config_file

FULL = {
    "graph": {"start": ["no"], "edges": {"no": ["404"], "404": ["1.10"]}, "end": ["1.10"], "max_steps": 5},
    "learner": "ucb",
    "attempts": 2,
    "goal": {"min_success": 0.9, "max_cost": 1e-05},
    "expected_costs": {"paths": 0.5, "404": 2.0},
    "baseline": {"paths": [["no", "404", "1.10"]], "share": 0.2, "by": "user"},
    "keep_text": True,
}


def apply(api, text, **query):
    return api.http.post("/v1/config", content=text, params=query)


def everything(api):
    return api.http.get("/v1/export").text, api.items("/v1/audit")


def test_an_exported_file_matches_its_service_and_builds_another(stored, tmp_path):
    stored.put_task("true", **FULL)
    stored.put_task("1", stages=[["a", None], ["null"]], links=["true"], learner="auto")
    ok(stored.http.put("/v1/blocks/on", json={"tasks": ["*.prod"], "expires_at": iso(time.time() + 999)}))
    text, before = stored.http.get("/v1/config").text, everything(stored)
    assert yaml.safe_load(text)["tasks"] == {
        "true": FULL,
        "1": {"stages": [["a", None], ["null"]], "links": ["true"]},
    }
    assert ok(apply(stored, text))["difference"] == ""
    assert everything(stored) == before
    with running(f"sqlite:///{tmp_path / 'other.db'}") as other:
        assert ok(apply(other, text))["created"] == ["1", "true"]
        assert other.http.get("/v1/config").text == text
        assert other.recommend("true", user="u")["path"] == ["no", "404", "1.10"]


def test_what_a_file_leaves_out_is_reset_and_nothing_is_deleted(stored):
    stored.put_task(paths=[A, B], attempts=3, cost_weight=2)
    stored.report(runs(A, 3) + runs(A, 1, task="unnamed"))
    stored.lock(A, k=0.5)
    ok(stored.http.put("/v1/blocks/old"))
    text = "tasks:\n  t:\n    paths: [[fetch, parse], [cache]]\n    attempts: 2\n  new:\n"
    blocks, before = (
        "blocks: [{step: slow, reason: 503}, {step: past, expires_at: 2020-01-01T00:00:00Z}]",
        everything(stored),
    )
    rehearsed = ok(apply(stored, text + blocks, dry_run=True))
    assert everything(stored) == before
    assert rehearsed["difference"].splitlines() == [
        "+ task new",
        "  task t",
        "    paths:",
        "      - [fetch, parse]",
        "-     - [browser, parse]",
        "+     - [cache]",
        "-   attempts: 3",
        "+   attempts: 2",
        "-   cost_weight: 2.0",
        "- block old in every task",
        "+ block slow in every task",
        "+   reason: '503'",
    ]
    assert ok(apply(stored, text + blocks, reason="a1b2")) == rehearsed | {"dry_run": False}
    task = stored.get("/v1/tasks/t")
    assert (task["attempts"], task["cost_weight"], task["outcomes"], task["lock"]["k"]) == (2, 0, 3, 0.5)
    assert [item["name"] for item in stored.items("/v1/tasks")] == ["new", "t", "unnamed"]
    assert stored.items("/v1/tasks/t/audit")[0]["reason"] == "a1b2"
    assert ok(apply(stored, text))["difference"] == ""
    assert [block["step"] for block in stored.items("/v1/blocks")] == ["slow"]


GOOD = "blocks: [{step: x}]\ntasks:\n  a: {attempts: 2}\n"
BAD = [
    ("  t:\n    paths:\n      - [cache]\n", 409, "line 5, task 't': paths: this leaves out the locked"),
    (
        "  z:\n    attempts: 2\n    links: [a, gone]\n",
        422,
        "line 6, task 'z': links: there is no task named 'gone'",
    ),
    (
        "  z.goal:\n    goal:\n      max_cost: 1\n      min_success: 90%\n",
        422,
        "line 7, task 'z.goal': goal.min_success",
    ),
    (
        "  z:\n    learner: ucb\n    atempts: 2\n",
        422,
        "line 6, task 'z': atempts: unknown field; did you mean",
    ),
    ("  z:\n    paths:\n      - [a]\n      - [b, ' ']\n", 422, "line 7, task 'z': paths[1][1]"),
    ("  z:\n    params:\n      nope: 1\n", 422, "line 6, task 'z': params.nope"),
    ("  z: [a]\n", 422, "line 4, task 'z': it should hold fields"),
    ("  a/b:\n", 422, "line 4, task 'a/b': name:"),
    ("  a:\n", 422, "line 4, column 3: the key 'a' is given twice"),
    ("  z:\n\tattempts: 2\n", 422, "Indent with spaces"),
    ("  z:\n    links: [*.prod]\n", 422, "in quotes"),
    ("task:\n", 422, "line 4: task: unknown field; did you mean 'tasks'"),
    ("#" * 2**21, 413, "the limit for settings is 2 MiB"),
]


def test_a_bad_file_changes_nothing_and_its_line_is_named(stored):
    stored.put_task(paths=[A])
    stored.lock(A)
    before = everything(stored)
    for rest, status, cause in BAD:
        for dry_run in (True, False):
            problem(apply(stored, GOOD + rest, dry_run=dry_run), status, cause)
    problem(apply(stored, '{\n\t"tasks": {\n\t\t"z": {"attempts": 0}}}'), 422, "line 3, task 'z': attempts")
    problem(apply(stored, "blocks:\n- step: a\n- step: a\n"), 422, "line 3, blocks[1]: step")
    problem(apply(stored, "# nothing"), 422, "it is empty")
    problem(apply(stored, GOOD, dryrun=True), 422, "dryrun: unknown parameter")
    assert everything(stored) == before


def test_anchors_share_settings(api):
    usual = "x-usual: &usual {attempts: 3, keep_text: yes, paths: [[1]]}\n"
    ok(
        apply(
            api,
            usual + "tasks: {t: {<<: *usual, attempts: 2}}",
        )
    )
    assert api.get("/v1/tasks/t").items() >= {"attempts": 2, "keep_text": True, "paths": [["1"]]}.items()


def test_a_teams_file_lifts_only_its_own_blocks(api):
    api.http.headers.update(bearer(ok(api.http.post("/v1/keys", json={"role": "admin"}))))
    for step, tasks in (("all", None), ("ours", ["a.*"]), ("theirs", ["b.*"])):
        ok(api.http.put(f"/v1/blocks/{step}", json={"tasks": tasks}))
    team = bearer(ok(api.http.post("/v1/keys", json={"role": "admin", "tasks": ["a.*"]})))
    assert yaml.safe_load(api.http.get("/v1/config", headers=team).text)["blocks"] == [
        {"step": "ours", "tasks": ["a.*"]}
    ]
    ok(api.http.post("/v1/config", content="blocks: [{step: new}]", headers=team))
    blocks = {block["step"]: block["tasks"] for block in api.items("/v1/blocks")}
    assert blocks == {"all": None, "new": ["a.*"], "theirs": ["b.*"]}


def valid(name):
    try:
        return check_task_name(name) == name
    except ValueError:
        return False


TRICKY = st.sampled_from(
    ["<<", "~", "null", "no", "1e3", "0x1", "=", "a: b", "- a", " a ", "*", "é" * 200, "\ufeff"]
)


@settings(max_examples=60)
@given(TRICKY | st.text(min_size=1, max_size=6).filter(valid))
def test_any_name_is_read_as_it_was_written(name):
    own = {"paths": [[name]], "expected_costs": {name: 1.0}}
    read = config_file.ConfigFile(config_file.write({name: own}, None).encode(), EVERY_TASK)
    assert own.items() <= read.tasks[name].changes.items()


def test_the_commands(sqlite_url, tmp_path):
    with serving(sqlite_url) as api:

        def trodden(*arguments):
            return CliRunner().invoke(app, [*map(str, arguments), "--url", api.url])

        api.put_task(attempts=3)
        text, file = trodden("export", "--config").stdout, tmp_path / "trodden.yaml"
        file.write_text(text.replace("3", "2"), "utf-16")
        assert trodden("apply", file, "--dry-run").stdout.endswith("not applied: 1 changed task.\n")
        assert "+   attempts: 2\n\nApplied: 1 changed task." in trodden("apply", file).stdout
        assert trodden("apply", file).stdout == "Everything matches the file.\n"
        file.write_text(text.replace("3", "30"))
        refused = trodden("apply", file)
        assert (refused.exit_code, f"{file}: line 3, task 't': attempts" in refused.stderr) == (2, True)
        assert trodden("export", "--config", "--task", "t").stdout == "tasks:\n  t:\n    attempts: 2\n"


def test_the_dashboard_applies_only_the_difference_that_it_showed(api):
    def reviewed(page):
        return re.search(r'name="reviewed" value="(\w+)"', page.text)[1]

    api.put_task(attempts=3)
    assert "attempts: 3" in words(visit(api, "/config"))
    file = "tasks: {t: {attempts: 2}}"
    first = submit(api, "/config", file=file)
    api.put_task(k_window=7)
    second = submit(api, "/config", file=file, reviewed=reviewed(first))
    assert "- k_window: 7" in words(second)
    assert api.get("/v1/tasks/t")["attempts"] == 3
    submit(api, "/config", file=file, reviewed=reviewed(second))
    assert api.http.get("/config/export").text == "tasks:\n  t:\n    attempts: 2\nblocks: []\n"


@pytest.mark.parametrize(
    ("url", "edit"), [("/v1/tasks/t", {"attempts": 3}), ("/v1/tasks/t/lock", {"k": 0.7})]
)
def test_an_answer_can_be_put_back(api, url, edit):
    api.put_task(learner="ucb", params={"c": 2})
    api.put_task(**FULL | {"learner": "thompson"})
    api.report(runs(A, 1))
    api.lock(FULL["baseline"]["paths"][0], k=0.5, expires_at=iso(time.time() + 999))
    read, before = api.http.get(url), everything(api)
    put = api.http.put(url, json=read.json())
    assert (ok(put), put.headers["etag"], everything(api)) == (read.json(), read.headers["etag"], before)
    assert edit.items() <= ok(api.http.put(url, json=read.json() | edit)).items()
    assert "k_window" not in api.http.get("/v1/export").text
    problem(api.http.put(url, json={"path": A, "lock": None, "degraded": False}), 422, "unknown field")


@pytest.mark.parametrize(
    ("url", "body"),
    [("/v1/tasks/t", lambda n: {"k_window": n}), ("/v1/tasks/t/lock", lambda n: {"path": A, "k": 1 / n})],
    ids=["task", "lock"],
)
def test_of_the_writers_who_read_one_version_one_wins(stored, url, body):
    def put(number, tag):
        return stored.http.put(url, json=body(number), headers={"If-Match": tag})

    if url.endswith("lock"):
        stored.put_task()
    problem(put(1, "*"), 412, "there is no such")
    problem(stored.http.get(url), 404)
    first = stored.http.put(url, json=body(1)).headers["etag"]
    stored.report(runs(A, 1))
    assert stored.http.get(url).headers["etag"] == first
    with ThreadPoolExecutor(4) as threads:
        answers = sorted(
            threads.map(lambda n: put(n, f'"x", {first}'), range(2, 6)), key=lambda a: a.status_code
        )
    assert [answer.status_code for answer in answers] == [200, 412, 412, 412]
    latest = stored.http.get(url)
    assert (latest.json(), latest.headers["etag"]) == (answers[0].json(), answers[0].headers["etag"])
    for stale in (first, f"W/{latest.headers['etag']}", ""):
        problem(stored.http.delete(url, headers={"If-Match": stale}), 412, "another ETag")
    ok(stored.http.delete(url, headers={"If-Match": put(9, "*").headers["etag"]}))
    problem(stored.http.get(url), 404)
