import json
import re

import pytest

from tests.support.api import A, B, C, ok, problem, running, runs
from tests.support.pages import TABS, block, submit, visit, words
from tests.support.servers import Postgres, wait_for
from trodden_learners.registry import LEARNERS

EVERY_PAGE = [
    "/",
    "/alerts",
    "/tools",
    "/traces",
    "/audit",
    "/keys",
    *(f"/tasks/t{tab}" for tab in [*TABS, "/steer"]),
]


def pending(api):
    api.put_task(paths=[A])
    for _ in range(40):
        api.recommend()


TOOLS = [*A, "a", "b", "c"]
STATES = {
    "nothing declared": lambda api: api.put_task(),
    "a million paths": lambda api: api.put_task(stages=[[f"{s}{n}" for n in range(10)] for s in "abcdef"]),
    "more paths than a float holds": lambda api: api.put_task(
        graph={"start": TOOLS, "edges": dict.fromkeys(TOOLS, TOOLS), "end": TOOLS, "max_steps": 500}
    ),
    "only pending decisions": pending,
    "one bare outcome": lambda api: api.report(runs(A, 1)),
    "the empty path": lambda api: api.report(runs([], 0, 1)),
    "only cancelled": lambda api: api.report({"task": "t", "path": A, "cancelled": True}),
    "only resumed": lambda api: api.report(runs(A, 1, done=A[:1], cost=0, latency_ms=1e12, reward=0.5)),
    "locked before any run": lambda api: (api.put_task(), api.lock(A, expires_at="8999-01-01T00:00:00Z")),
}


@pytest.mark.parametrize("state", STATES)
def test_every_page_renders(api, state):
    STATES[state](api)
    responses = [visit(api, url) for url in EVERY_PAGE]
    path = ["a1", "b1", "c1", "d1", "e1", "f1"] if state == "a million paths" else A
    responses.append(submit(api, "/tasks/t/steer", path=json.dumps(path), k="0.5"))
    assert "Pin this path?" in words(responses[-1])
    for response in responses:
        assert not re.search(r"\b(nan|NaN|None|inf|undefined)\b", response.text), response.url
        assert "script-src 'self';" in response.headers["content-security-policy"]


def test_attention_puts_the_worst_first(api):
    pending(api)
    api.put_task("risky", fragility_budget=0.1)
    api.report(runs(A, 20, 20, task="risky") + runs(A, 99, 1, task="fine", failed_step=None))
    api.report(runs(C, 200, task="broken") + runs(C, 0, 8, task="broken", failed_step="llm"))
    api.report(runs(B, 100, task="stuck"))
    api.lock(B, "stuck")
    api.report(runs(B, 0, 20, task="stuck"))
    wait_for(lambda: len({alert["kind"] for alert in api.items("/v1/alerts")}) >= 5, "the alerts")
    attention = words(visit(api, "/")).partition("Needs attention")[2].partition("All tasks")[0]
    assert re.search(
        "No eligible path risky Every allowed path is over the fragility budget.* Degraded lock stuck .* "
        "Failing step broken llm failed 8 calls in a row.* Failing path stuck .* "
        "Outcomes missing t fetch parse was recommended 40 times, and 0 came back",
        attention,
    )
    assert "fine" not in attention
    api.report(runs(C, 20, task="broken"))
    block(api, "browser")
    assert "Failing step" not in words(visit(api, "/"))
    assert "No eligible path stuck browser is blocked and on the locked path" in words(visit(api, "/"))


def test_a_task_opens_on_its_health_and_what_it_is_doing(api):
    def answers(task):
        return re.findall(r"</h2><b>(.*?)</b>", visit(api, f"/tasks/{task}").text)

    api.report(runs(A, 1, task="new") + runs(A, 200, task="fine"))
    assert answers("new") == ["Too early to tell", "Exploring", "Not measured"]
    assert answers("fine")[:2] == ["Healthy", "Settled on one path"]
    api.report((runs(A, 1, task="weak") + runs(A, 0, 1, task="weak")) * 30)
    api.lock(A, "weak", k=0.5)
    assert answers("weak")[:2] == ["Fails often", "Pinned to one path"]
    api.report(runs(A, 0, 20, task="fine", failed_step="fetch"))
    assert answers("fine")[0] == "Needs attention"


def test_search_sort_and_paging(api):
    def listed(**query):
        return re.findall(r'class="name" href="/tasks/(\w+)"', visit(api, "/", **query).text)

    api.report([run for n in range(30) for run in runs(B if n == 7 else A, n + 1, task=f"Task{n:02}")])
    assert listed() + listed(page=2) == [f"Task{n:02}" for n in reversed(range(30))]
    assert listed(sort="name", page=99) == [f"Task{n}" for n in range(25, 30)]
    assert listed(q="task1", sort="-name")[:2] == ["Task19", "Task18"]
    assert listed(q="BROWSER") == ["Task07"]
    api.put_task("unrun", stages=[["ocr", None], ["parse"]])
    assert listed(q="ocr") == ["unrun"]
    assert "ocr no verdict yet" in words(visit(api, "/tools", q="ocr"))
    assert listed(sort="?", page="²") == listed()
    assert "No task matches" in words(visit(api, "/", q="%"))


def test_a_correction_counts_once(api):
    for _ in range(3):
        api.report(runs(A, 1, id="one"))
    ok(api.http.patch("/v1/tasks/t/outcomes/one", json={"success": False}))
    assert re.findall("worked|failed", words(visit(api, "/tasks/t/outcomes"))) == ["failed"]
    assert "Outcomes 1 " in words(visit(api, "/tasks/t"))


def test_older_outcomes_are_all_reached(api):
    api.report([{"task": "t", "path": [f"step{n}"], "success": True} for n in range(45)])
    first = visit(api, "/tasks/t/outcomes")
    second = visit(api, re.search(r'rel="next" href="([^"]+)"', first.text)[1])
    assert re.findall(r"step(\d+)", words(first) + words(second)) == [str(n) for n in reversed(range(45))]


def test_trying_asks_every_learner_and_counts_as_no_decision(api):
    for user, (size, good, bad) in enumerate([("small", A, B), ("large", B, A)] * 3):
        told = {"context": {"size": size}, "user": f"user{user}"}
        api.report(runs(good, 12, **told) + runs(bad, 0, 12, **told))
    for size, best in (("small", A), ("large", B)):
        text = words(visit(api, "/tasks/t/try", **{"context.size": size, "user": ""}))
        assert f" contextual uses context {' '.join(best)} Chosen because" in text
        assert text.count("Chosen because") == len(LEARNERS)
    assert [path["suggested"] for path in api.paths().values()] == [0, 0]
    assert "every allowed path uses" in words(visit(api, "/tasks/t/try", 409, avoid="parse"))
    assert "{oops" in words(visit(api, "/tasks/t/try", 422, context="{oops"))
    for name in LEARNERS:
        assert "Its favourites" in words(visit(api, "/tasks/t/learned", learner=name))


def test_errors_are_pages_for_pages_and_problems_for_the_api(api):
    assert "no task named 'gone'" in words(visit(api, "/tasks/gone", 404))
    assert "no page at this address" in words(visit(api, "/nothing", 404))
    assert "before: should be" in words(visit(api, "/audit", 422, before="x"))
    visit(api, "/static/dashboard/missing.css", 404)
    problem(api.http.get("/v1/nothing", headers={"Accept": "text/html"}), 404)
    assert api.http.post("/tools", content=b"step=%ff").status_code == 422


@pytest.mark.usefixtures("postgres")
def test_with_the_database_away_pages_show_what_is_in_memory():
    with Postgres() as server, running(server.new_database()) as api:
        api.report(runs(A, 5))
        server.stop()
        wait_for(lambda: api.http.get("/readyz").status_code == 503, "the worker to notice")
        for url in ("/", "/tasks/t", "/tasks/t/steps"):
            assert re.search("The database is away.* fetch ", words(visit(api, url)))
        for url in ("/tasks/t/outcomes", "/audit", "/keys"):
            assert "not answering" in words(visit(api, url, 503))
        refused = submit(api, "/tools", step="fetch", reason="kept")
        assert (refused.status_code, 'value="kept"' in refused.text) == (503, True)


def test_real_runs_with_long_paths(api, shared_data):
    rows = map(json.loads, (shared_data / "runs" / "agentdojo.jsonl").read_text().splitlines())
    outcomes = [row | {"task": "t"} for row in rows if row["task"].startswith("travel.user_task_1")]
    api.report(outcomes)
    pages = {url: words(visit(api, url)) for url in EVERY_PAGE}
    paths = len({tuple(row["path"]) for row in outcomes})
    assert f"Different paths {paths} " in pages["/tasks/t"]
    assert f"The 7 busiest of {paths} paths" in words(visit(api, "/tasks/t?paths=all"))
