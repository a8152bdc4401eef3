import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.agents import repairs
from tests.support.api import A, B
from tests.support.client_rig import Relay, shared_server
from tests.support.pages import make_keys
from tests.support.servers import TRODDEN, clean_environment, trodden

MANUAL = (Path(__file__).parents[2] / "docs" / "integrations.md").read_text()


class Agent:
    """`trodden mcp` as the manual configures it, through the SDK's stdio client."""

    def __init__(self, portal, client, relay):
        self.portal, self.client, self.relay = portal, client, relay

    def call(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error
        return result.content[0].text


@pytest.fixture(scope="module")
def agent():
    configured = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.S)[1])["mcpServers"]["trodden"]
    with Relay(shared_server()) as relay, start_blocking_portal() as portal:
        server = StdioServerParameters(
            command=TRODDEN[0],
            args=[*TRODDEN[1:], *configured["args"]],
            env=configured["env"] | {"TRODDEN_URL": relay.url},
        )
        with portal.wrap_async_context_manager(Client(server)) as client:
            yield Agent(portal, client, relay)


def test_an_agent_asks_fails_goes_round_and_reports(agent, task):
    task.prefer(A, ["fetch", "ocr"])
    first = agent.call("recommend_path", task=task.name, context={"scan": True, "pages": 2}, user="ada")
    assert first["remaining"] == A
    steps = [{"name": "fetch"}, {"name": "parse", "error": "no text"}]
    failure = {"decision_id": first["decision_id"], "success": False, "failed_step": 1, "steps": steps}
    assert [agent.call("report_outcome", **failure)["duplicate"] for _ in range(2)] == [False, True]
    second = agent.call("recommend_path", task=task.name, done=["fetch"], avoid=["parse"])
    assert second["remaining"] == ["ocr"]
    receipt = agent.call("report_outcome", decision_id=second["decision_id"], success=True, cost=0)
    failed, worked = task.outcomes()
    assert (failed["context"], failed["user"], failed["steps"]) == ({"scan": True, "pages": 2}, "ada", steps)
    assert (worked["id"], worked["done"], worked["cost"]) == (receipt["id"], ["fetch"], 0)
    assert "tried" not in worked, "another user's job is another job"


def fail(agent, advice, step):
    steps = [{"name": name} for name in advice["remaining"][: advice["remaining"].index(step)]]
    steps.append({"name": step, "error": "no text"})
    agent.call("report_outcome", decision_id=advice["decision_id"], success=False, steps=steps)


@pytest.mark.parametrize("mode", ["pass", "older"])
@pytest.mark.parametrize("names_job", [True, False])
def test_a_jobs_failures_are_remembered_for_the_agent(agent, task, monkeypatch, mode, names_job):
    monkeypatch.setattr(agent.relay, "mode", mode)
    task.prefer(A, ["fetch", "ocr"])
    first = agent.call("recommend_path", task=task.name)
    fail(agent, first, "parse")
    again = {"job": first["job"]} if names_job else {"avoid": ["parse"]}
    second = agent.call("recommend_path", task=task.name, done=["fetch"], **again)
    assert (second["remaining"], second["job"], second["give_up"]) == (["ocr"], first["job"], False)
    agent.call("report_outcome", decision_id=second["decision_id"], success=True)
    tried = [{"path": A, "failed_step": 1, "error": "no text"}] if mode == "pass" else None
    assert [outcome.get("tried") for outcome in task.outcomes()] == [None, tried]


def test_an_agent_is_sent_back_to_the_start_and_then_told_to_give_up(agent, task):
    task.prefer(A, B, ["cache"], ["llm"])
    task.put_task(task.name, attempts=2)
    first = agent.call("recommend_path", task=task.name)
    fail(agent, first, "parse")
    second = agent.call("recommend_path", task=task.name, job=first["job"], done=["fetch"])
    assert (second["remaining"], second["give_up"]) == (second["path"], False)
    assert "from the beginning" in second["warnings"][0]
    fail(agent, second, second["path"][0])
    assert agent.call("recommend_path", task=task.name, job=first["job"])["give_up"]


def test_a_call_that_gives_only_an_id_still_names_its_task_to_a_proxy(agent, task):
    task.prefer(A)
    decision_id = agent.call("recommend_path", task=task.name)["decision_id"]
    agent.call("report_outcome", decision_id=decision_id, success=True)
    run_id = agent.call("start_run", task=task.name, goal="a goal")["run_id"]
    agent.call("get_run_context", run_id=run_id)
    agent.call("finish_run", run_id=run_id, cancelled=True)
    agent.call("list_tasks")
    assert agent.relay.tasks_named[-6:] == [task.name] * 5 + [None]


def test_tasks_are_listed_in_pages(agent, task):
    agent.call("report_outcome", task=task.name, path=B, success=True)
    task.report([{"task": f"paged-{number}", "path": A, "success": True} for number in range(51)])
    pages = [agent.call("list_tasks")]
    while pages[-1]["next"]:
        pages.append(agent.call("list_tasks", cursor=pages[-1]["next"]))
    assert len(pages) > 1
    assert {"task": task.name, "outcomes": 1, "usual_path": B} in [t for page in pages for t in page["tasks"]]


def test_an_agent_sees_which_tool_is_down(agent, task):
    task.report([{"task": task.name, "path": A, "success": False, "failed_step": 0}] * 30)
    (alert,) = agent.call("list_alerts", task=task.name)["alerts"]
    assert (alert["kind"], alert["step"]) == ("failing_step", A[0])


def test_errors_say_what_to_do(agent, task):
    assert "`candidates`" in agent.error("recommend_path", task=task.name)
    task.put_task(task.name, paths=[A, B])
    task.lock(A, task.name)
    assert "(locked)" in agent.error("recommend_path", task=task.name, avoid=["fetch"])
    assert "avoids: unknown argument" in agent.error("recommend_path", task=task.name, avoids=["fetch"])
    assert "success: this field is required" in agent.error("report_outcome", task=task.name, path=A)
    assert "send `task` and `path`" in agent.error("report_outcome", decision_id="mangled", success=True)
    assert task.outcomes() == []


@pytest.mark.parametrize("mode", ["cut", 502, 200])
def test_a_server_that_is_away_does_not_stop_the_agent(agent, monkeypatch, mode):
    monkeypatch.setattr(agent.relay, "mode", mode)
    assert "Carry on" in agent.error("recommend_path", task="any", candidates=[A])


def test_the_manual_names_every_tool_and_each_describes_its_arguments(agent):
    tools = agent.portal.call(agent.client.list_tools).tools
    assert len(tools) >= 3
    for tool in tools:
        assert f"`{tool.name}`" in MANUAL
        for schema in tool.input_schema["properties"].values():
            assert schema["description"]


def test_an_orchestrators_key_is_enough(serve, sqlite_url):
    server = serve(sqlite_url)
    key = make_keys(server)["orchestrator"]["key"]

    async def listed(key):
        variables = {"TRODDEN_URL": server.url, "TRODDEN_KEY": key}
        command = StdioServerParameters(command=TRODDEN[0], args=[*TRODDEN[1:], "mcp"], env=variables)
        async with Client(command) as client:
            return await client.call_tool("list_tasks", {})

    assert asyncio.run(listed(key)).structured_content == {"tasks": [], "next": None}
    assert "Set TRODDEN_KEY" in asyncio.run(listed("")).content[0].text


def test_the_command_says_what_is_wrong():
    code = "import sys; sys.modules['mcp'] = None; from trodden.cli.main import app; app(['mcp'])"
    bare = subprocess.run(
        [sys.executable, "-c", code], env=clean_environment(), capture_output=True, text=True
    )
    assert (bare.returncode, bare.stdout) == (1, "")
    assert "pip install '.[mcp]'" in bare.stderr
    assert "http://HOST:PORT" in trodden("mcp", "--url", "ftp://127.0.0.1", input="").stderr


def test_an_agent_with_no_set_path_tells_each_step_once(agent, task):
    task.report(repairs(task.name))
    job = agent.call("next_step", task=task.name, steps=[{"name": "search"}], context={"repo": "web"})["job"]
    failed = [{"name": "edit"}, {"name": "test", "success": False, "error": "1 failed"}]
    assert "tools" in agent.error("next_step", job=job, steps=failed, tools=["edit"] * 2000)
    answer = agent.call("next_step", job=job, steps=failed)
    assert (answer["usual"][0]["step"], answer["give_up"]) == ("edit", False)
    assert 0.1 < answer["success"] < 0.9
    ending = {"job": job, "success": False, "gave_up": True, "steps": [{"name": "edit"}]}
    assert [agent.call("report_job", **ending)["duplicate"] for _ in range(2)] == [False, True]
    outcome = task.outcomes()[-1]
    assert outcome["path"] == ["search", "edit", "test", "edit"]
    assert (outcome["gave_up"], outcome["context"]) == (True, {"repo": "web"})
    assert "none is open" in agent.error("report_job", job="another", success=True)


@pytest.mark.parametrize("mode", ["pass", "cut", "older"])
def test_an_agent_goes_on_where_there_is_no_advice(agent, task, monkeypatch, mode):
    monkeypatch.setattr(agent.relay, "mode", mode)
    answer = agent.call("next_step", task=task.name, text="Mend it", steps=[{"name": "search"}])
    assert ("your own judgement" in answer["advice"], answer["give_up"]) == (True, False)
    monkeypatch.setattr(agent.relay, "mode", mode.replace("cut", "pass"))
    agent.call("report_job", job=answer["job"], success=False, gave_up=True)
    assert task.outcomes()[0]["path"] == ["search"]


@pytest.mark.parametrize(("mode", "length"), [("pass", 9), ("older", None)])
def test_a_jobs_text_is_given_once(agent, task, monkeypatch, mode, length):
    monkeypatch.setattr(agent.relay, "mode", mode)
    task.prefer(A, B)
    first = agent.call("recommend_path", task=task.name, text="a request")
    fail(agent, first, "fetch")
    second = agent.call("recommend_path", task=task.name, job=first["job"])
    agent.call("report_outcome", decision_id=second["decision_id"], success=True)
    agent.call("report_outcome", task=task.name, path=A, success=True, text="a request")
    assert [each.get("text_features", {}).get("length") for each in task.outcomes()] == [length] * 3
