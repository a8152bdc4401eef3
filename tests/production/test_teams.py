"""Walks every route, page and MCP tool with the key of one team, beside another team's task.

All that the other team has holds the word "hush", or its task's name.
"""

import asyncio
import re
import time

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client
from sqlalchemy import insert, select
from typer.testing import CliRunner

from tests.production.fleet import bearer
from tests.support.api import A, B, ok, problem, running, runs
from tests.support.browser import serving
from tests.support.pages import BROWSER, block, submit, words
from tests.support.servers import wait_for
from tests.traces import making
from trodden.cli.main import app
from trodden.dashboard.routes import ROUTERS
from trodden.domain.scope import TaskScope
from trodden.http.sessions import form_token
from trodden.mcp.api import Api as McpApi
from trodden.mcp.server import build_server
from trodden.storage.scopes import within
from trodden.storage.tables import tasks

OURS, THEIRS, NOBODYS = "billing.pay", "support.mail", "support.none"
# It differs from ours only in case, which LIKE on SQLite ignores.
LOOKALIKE = "Billing.hush"


def key_for(api, *patterns, role="admin", name=None):
    return ok(api.http.post("/v1/keys", json={"role": role, "tasks": patterns or None, "name": name}))


def spans(task, source, trace=1, **marks):
    run = [making.agent(task, 1, 0, 0, 9, marks, trace=trace), making.tool("fetch", 2, 1, 1, 2, trace=trace)]
    return making.request(run, {"service.name": source})


def populate(api, task, word):
    """Gives a task some of everything, with its team's own key, and returns the ids."""
    root, key = api.http.headers["Authorization"], key_for(api, task.split(".")[0] + ".*", name=word)
    api.http.headers.update(bearer(key["key"]))
    broken, about = [f"{word}-tool"], {"user": word, "context": {word: word}}
    api.put_task(task, paths=[A, B, broken], baseline={"paths": [A]}, reason=word)
    api.report(runs(broken, 100, task=task, **about) + runs(broken, 0, 8, task, failed_step=0))
    api.report({"task": task, "path": A, "success": False, "id": f"{task}-outcome", "job": word, **about})
    api.put_task(f"{task}.too", links=[task])
    api.lock(A, task, k=0.5, reason=word)
    api.put_task(f"{task}.gone")
    ok(api.http.delete(f"/v1/tasks/{task}.gone"))
    for step in ("browser", f"{word}-blocked"):
        ok(api.http.put(f"/v1/blocks/{step}", json={"reason": word}))
    ok(api.http.post("/v1/runs", json={"task": task, "id": f"{task}-run", "goal": word, **about}))
    ok(api.http.post("/v1/traces", json=spans(task, word)))
    ids = {
        "task": task,
        "outcomes": f"{task}-outcome",
        "runs": f"{task}-run",
        "keys": key["id"],
        "alerts": wait_for(lambda: api.items("/v1/alerts", task=task))[0]["id"],
        "decision": api.recommend(task, **about)["decision_id"],
    }
    wait_for(lambda: any(source["runs"] for source in api.items("/v1/traces/sources")))
    api.http.headers["Authorization"] = root
    return ids


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def teams(request, tmp_path_factory):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('teams') / 'trodden.db'}"
    else:
        url = request.getfixturevalue("postgres").new_database()
    with serving(url, trace_wait_seconds=0) as api:
        api.http.headers.update(bearer(key_for(api, name="root")["key"]))
        api.theirs, api.ours = populate(api, THEIRS, "hush"), populate(api, OURS, "ours")
        api.nobodys = {kind: own.replace(THEIRS, NOBODYS) for kind, own in api.theirs.items()}
        api.nobodys |= {"keys": "0" * 12, "alerts": "0" * 24}
        api.report(runs(A, 1, task=LOOKALIKE))
        api.put_task(f"{THEIRS}.too", links=[THEIRS, OURS])
        ok(api.http.put("/v1/blocks/cache", json={"tasks": ["billing.*", "support.*"]}))
        api.key = key_for(api, "billing.*")["key"]
        yield api


def their_state(api):
    """As the key of the whole service sees it."""
    lists = ["tasks", "blocks", "keys", "alerts", "runs", "locks", "audit", "traces/sources"]
    items = [item for name in lists for item in api.items(f"/v1/{name}")]
    exported = api.http.get("/v1/export", params={"task": THEIRS}).text
    own = [item for item in items if "support." in str(item) and "billing.*" not in str(item.get("actor"))]
    return (
        exported,
        api.get(f"/v1/runs/{THEIRS}-run"),
        [i for i in own if "source" not in i or i["source"] == "hush"],
    )


def bodies(ids):
    """For each route that takes one and is not closed by its URL, bodies that aim at a task."""
    task, plan = ids["task"], {"sequence": A}
    outcomes = [
        {"task": task, "path": A, "success": True},
        [{"task": OURS, "path": A, "success": True}, {"task": task, "path": A, "success": True}],
        {"decision_id": ids["decision"], "success": True},
    ]
    return {
        "POST /v1/recommend": [{"task": task}, {"task": task, "candidates": [A]}],
        "POST /v1/next": [{"task": task}, {"task": task, "tools": A}],
        "POST /v1/outcomes": outcomes,
        "POST /v1/import": outcomes,
        "POST /v1/runs": [{"task": task}],
        "POST /v1/analyze": [{"task": task, "plan": plan}],
        "POST /v1/analyze/compare": [{"task": task, "plans": {"a": plan, "b": {"sequence": B}}}],
        "POST /v1/config": [
            {"tasks": {OURS: {}, task: {}}},
            {"blocks": [{"step": "fetch", "tasks": [task]}]},
        ],
        "POST /config": [{"file": f"tasks: {{{task}: }}"}],
        "POST /v1/keys": [{"role": "viewer", "tasks": [task]}],
        "PUT /v1/blocks/{step}": [{"tasks": [task]}],
        "POST /plans": [{"plan": "sequence: [fetch]", "task": task}, {"plan": f"{{task: {task}, plan: a}}"}],
        "POST /links": [{"task": task, "learns_from": OURS, "intent": way} for way in ("link", "unlink")],
        "POST /tools": [{"step": "fetch", "tasks": task}],
        "POST /keys": [{"role": "viewer", "tasks": task}, {"revoke": ids["keys"]}],
        "POST /alerts": [{"incident": "any", "task": task}],
    }


# These name no task, or have a test of their own below.
AIMLESS = {"POST /v1/analyze/delegation", "POST /v1/traces", "POST /sign-in", "POST /sign-out"}
AIMLESS |= {"DELETE /v1/blocks/{step}"}
# See tests/retention.
AIMLESS |= {"DELETE /v1/users/{user}", "POST /users"}


def operations(api):
    described = [(m.upper(), path) for path, own in api.get("/openapi.json")["paths"].items() for m in own]
    pages = [(m, route.path_format) for router in ROUTERS for route in router.routes for m in route.methods]
    return described + pages


def send(api, method, path, ids, body=None, **query):
    """With the billing team's key."""
    url = re.sub(r"(\w+)/\{id\}", lambda found: f"{found[1]}/{ids[found[1]]}", path)
    values = {"task": ids["task"], "step": "fetch", "learner": "auto", "seq": 5, "name": "page.js", "_": "x"}
    headers, is_page = bearer(api.key), not path.startswith("/v1")
    form = (
        {"csrf": form_token(api.service.signer, ""), **(body or {})} if is_page and method != "GET" else None
    )
    headers |= BROWSER if is_page else {}
    return api.http.request(
        method, url.format(**values), params=query, headers=headers, data=form, json=None if is_page else body
    )


def test_what_aims_at_another_teams_task_is_refused_as_if_it_were_not_there(teams):
    before, refused = their_state(teams), 0
    for method, path in operations(teams):
        name, aims = f"{method} {path}", []
        if re.search(r"\{(task|id)\}", path):
            aims = [({}, {})]
        elif method != "GET" and name not in AIMLESS:
            assert name in bodies(teams.theirs), f"say in `bodies` how {name} could name another team's task"
            aims = zip(bodies(teams.theirs)[name], bodies(teams.nobodys)[name], strict=True)
        for real, absent in aims:
            there = send(teams, method, path, teams.theirs, real)
            not_there = send(teams, method, path, teams.nobodys, absent)
            assert there.status_code in ((404,) if method == "GET" else (403, 404)), (name, there.text)
            assert "hush" not in there.text, name
            told = [
                re.sub(r"support\.\w+|\b[0-9a-f]{12,}\b|\w+ ago|just now", "", words(response))
                for response in (there, not_there)
            ]
            assert told[0] == told[1], name
            refused += 1
    assert refused > 65
    assert their_state(teams) == before


def test_no_list_or_page_shows_another_team(teams):
    closed = set()
    for path in [path for method, path in operations(teams) if method == "GET"]:
        query = {"task": OURS} if path == "/v1/recommend" else {}
        ours = send(teams, "GET", path, teams.ours, **query)
        assert not re.search(r"hush|support\.", ours.text), path
        if ours.status_code >= 400:
            closed.add(path)
        if "{" not in path:
            aimed = send(teams, "GET", path, teams.ours, task=THEIRS, q="hush", after="a")
            assert "hush-" not in aimed.text, path
            assert aimed.status_code in (403, 404) or re.match("/healthz|/readyz|/sign-in", path), path
    assert closed == {"/metrics", "/{_}"}
    for path in (
        "tasks",
        "steps",
        "audit",
        "alerts",
        "export",
        "runs",
        "links",
        "locks",
        "config",
        "traces/sources",
    ):
        assert (
            "support." in teams.http.get(f"/v1/{path}").text or "hush" in teams.http.get(f"/v1/{path}").text
        )
        assert re.search("billing.pay|ours", send(teams, "GET", f"/v1/{path}", teams.ours).text), path


def test_no_mcp_tool_reaches_another_team(teams):
    before, theirs = their_state(teams), teams.theirs
    aims = {"task": THEIRS, "run_id": theirs["runs"], "decision_id": theirs["decision"]}
    rest = {"goal": "g", "step": "fetch", "success": True, "summary": "s"}

    async def walk():
        server, told = build_server(McpApi(httpx.URL(teams.url), bearer(teams.key))), {}
        async with Client(server) as client:
            for tool in (await client.list_tools()).tools:
                known = tool.input_schema["properties"]
                arguments = {key: value for key, value in (aims | rest).items() if key in known}
                if tool.name == "report_job":
                    arguments["job"] = told["next_step"].structured_content["job"]
                told[tool.name] = await client.call_tool(tool.name, arguments)
        return told

    told = asyncio.run(walk())
    assert {name for name, result in told.items() if not result.is_error} == {"list_tasks", "next_step"}
    assert "use your own judgement" in str(told["next_step"])
    assert "hush" not in str(told)
    assert "support." not in str(told["list_tasks"])
    assert their_state(teams) == before


def test_spans_count_only_for_the_tasks_of_the_key_that_sent_them(teams):
    before, counted = their_state(teams), teams.get(f"/v1/tasks/{OURS}")["outcomes"]
    late = making.request([making.tool("late", 3, 1, 3, 4, trace=1)], {"service.name": "stray"})
    decided = spans(OURS, "stray", 3, **{"trodden.decision_id": teams.theirs["decision"]})
    for sent in (spans(THEIRS, "stray", 2), decided, late):
        ok(send(teams, "POST", "/v1/traces", teams.ours, sent))
    wait_for(lambda: "does not cover" in send(teams, "GET", "/v1/traces/sources", teams.ours).text)
    wait_for(lambda: teams.get(f"/v1/tasks/{OURS}")["outcomes"] > counted)
    wait_for(lambda: "late" in teams.http.get("/v1/export", params={"task": OURS}).text)
    assert "hush" not in teams.http.get("/v1/export", params={"task": OURS}).text
    assert their_state(teams) == before


def test_a_decision_does_not_tell_whose_it_is(teams):
    for body in ({}, {"task": OURS}, {"task": OURS, "path": A}):
        outcome = {"decision_id": teams.theirs["decision"], "success": True, **body}
        assert (
            "support" not in problem(send(teams, "POST", "/v1/outcomes", teams.ours, outcome), 403)["detail"]
        )


def test_a_key_makes_none_wider_and_links_to_nothing_outside(teams):
    def make(**terms):
        return send(teams, "POST", "/v1/keys", teams.ours, {"role": "admin", **terms})

    for wider in (None, ["*"], ["billing*"], ["billing.*", "x"], ["*.pay"], ["Billing.*"]):
        problem(make(tasks=wider), 403, "covers only billing.*")
    problem(make(tasks=[]), 422, "tasks")
    narrower = ok(make(tasks=["billing.p*", "billing.x"]))
    assert narrower["tasks"] == ["billing.p*", "billing.x"]
    problem(teams.http.delete(f"/v1/keys/{teams.ours['keys']}", headers=bearer(narrower["key"])), 404)
    for other in (THEIRS, NOBODYS):
        problem(send(teams, "PUT", "/v1/tasks/{task}", teams.ours, {"links": [other]}), 422, "no task named")


def test_a_block_holds_only_in_its_tasks_and_is_lifted_by_who_covers_them(api):
    api.http.headers.update(bearer(key_for(api)["key"]))
    billing = bearer(key_for(api, "billing.*")["key"])

    def blocked():
        return [task for task in (OURS, THEIRS) if api.steps(task)["fetch"]["blocked"]]

    for task in (OURS, THEIRS):
        api.put_task(task, paths=[A])
    assert ok(api.http.put("/v1/blocks/fetch", headers=billing))["tasks"] == ["billing.*"]
    problem(api.http.get("/v1/recommend", params={"task": OURS}), 409)
    assert (api.recommend(THEIRS)["path"], blocked()) == (A, [OURS])
    for task in (OURS, THEIRS):
        api.report(runs(A, 0, 1, task, failed_step=0))
        [outcome] = api.items(f"/v1/tasks/{task}/outcomes")
        assert ("blocked" in outcome) == ("block.set" in api.actions(task)) == (task == OURS)
    ok(api.http.put("/v1/blocks/fetch", json={"tasks": ["support.*"]}))
    ok(api.http.delete("/v1/blocks/fetch", headers=billing))
    assert blocked() == [THEIRS]
    assert "blocked in every task" in block(api, "fetch").text
    problem(api.http.delete("/v1/blocks/fetch", headers=billing), 403, "other tasks too")
    assert "has another" in submit(api, "/tools", lift="fetch", lifted="*").text
    assert blocked() == [THEIRS]
    ok(api.http.delete("/v1/blocks/fetch"))
    assert blocked() == []


def test_the_command_makes_a_teams_key(sqlite_url):
    def keys(*arguments):
        return CliRunner().invoke(app, ["keys", *arguments, "--database", sqlite_url])

    key = keys("create", "--role", "orchestrator", "--tasks", "a.*, b", "--tasks", "c").stdout.strip()
    assert "(a.*, b, c)" in keys("list").stdout
    assert "--tasks[0]: a name cannot be blank" in keys("create", "--role", "admin", "--tasks", "").stderr
    with running(sqlite_url) as api:
        api.http.headers.update(bearer(key))
        api.report(runs(A, 1, task="b"))
        problem(api.http.post("/v1/outcomes", json=runs(A, 1, task="bb")), 403)


NAMES = ["a", "A", "ab", "aab", "a.b", "a_b", "a%", "a?", "[a]", "a*", "a\\b", "é", "b", "ba"]
PATTERNS = st.lists(st.text("ab.A_%?[]\\é**", min_size=1, max_size=4), min_size=1, max_size=2).map(
    TaskScope.of
)


def test_patterns_mean_the_same_in_memory_and_in_sql(stored):
    database = stored.service.database
    rows = [{"name": name, "seq": 0, "outcomes": 0, "created_at": time.time()} for name in NAMES]
    database.write_now(lambda db: db.execute(insert(tasks), rows))

    @settings(max_examples=50)
    @given(PATTERNS, PATTERNS)
    def check(one, other):
        plain = "|".join(".*".join(map(re.escape, pattern.split("*"))) for pattern in one.patterns)
        own = {name for name in NAMES if re.fullmatch(plain, name)}
        found = database.read_now(
            lambda db: set(db.scalars(select(tasks.c.name).where(within(db, tasks.c.name, one))))
        )
        assert found == own == {name for name in NAMES if name in one}
        others = {name for name in NAMES if name in other}
        assert others <= own or not one.includes(other)
        assert one.seen_by(other) or not own & others

    check()
