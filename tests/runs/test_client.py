"""Guided runs through the Python client and through MCP, on a real server."""

import asyncio
import re
from pathlib import Path

import pytest
from mcp import Client
from trodden_client import Refused, Unavailable, _guide

from tests.runs.leading import TRACEBACK
from tests.support.client_fixtures import client, flavour, new_client, relay, relayed, task  # noqa: F401
from trodden.mcp.api import Api
from trodden.mcp.server import build_server

# ruff: noqa: F811

MANUAL = (Path(__file__).parents[2] / "docs" / "runs.md").read_text()


def status(task, guide):
    return task.get(f"/v1/runs/{guide.id}")["status"]


def test_the_manuals_example(task, monkeypatch, capsys):
    monkeypatch.setenv("TRODDEN_URL", task.server.url)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], {})
    assert capsys.readouterr().out == re.search(r"```text\n(.*?)```", MANUAL, re.S)[1]
    assert [run["status"] for run in task.items("/v1/runs", task="read-settings")] == ["succeeded"]


def test_an_async_agent_reports_an_exception_and_is_led_round_it(client, task):
    async def lead():
        async with await client.aguide(task.name, "Read it", context={"pages": 2}, user=7) as guide:
            task.put_task(task.name, paths=[["parse"], ["ocr"]])
            try:
                {}["price"]
            except KeyError as error:
                told = await guide.astep(error=error, stdout=b"\xff\x00", thought="\udc80")
            assert (told.next, told.stuck) == ("ocr", False)
            assert "test_client.py" in await guide.acontext(200)
            await guide.astep(exit_code=0, cost=0.5)
            assert await guide.amilestone("read") == task.get(f"/v1/runs/{guide.id}")["hash"]
            return await guide.afinish(True, reward=0.9)

    task.put_task(task.name, paths=[["parse"]])
    assert asyncio.run(lead()) == [outcome["id"] for outcome in task.outcomes()]
    assert task.outcomes()[0]["steps"][0]["error"] == "KeyError: 'price'"


@pytest.mark.parametrize(("error", "ending"), [(ValueError, "failed"), (KeyboardInterrupt, "cancelled")])
def test_leaving_the_block_by_an_exception_ends_the_run(client, task, error, ending):
    task.put_task(task.name, paths=[["fetch"]])
    guide = client.guide(task.name, "Read it")
    guide.step(success=True)
    with pytest.raises(error), guide:
        raise error
    assert status(task, guide) == ending
    with pytest.raises(Refused, match="ended"):
        guide.milestone("late")


def test_a_step_whose_answer_was_lost_counts_once_and_the_run_is_taken_up_again(
    relayed, relay, task, monkeypatch
):
    monkeypatch.setattr(_guide, "PAUSES", [0])
    task.put_task(task.name, paths=[["fetch", "parse"]])
    guide = relayed.guide(task.name, "Read it")
    relay.mode = "lose-answer"
    with pytest.raises(Unavailable):
        guide.step(success=True)
    relay.mode = "pass"
    assert len(relay.bodies(f"/v1/runs/{guide.id}/steps")) > 1
    assert task.get(f"/v1/runs/{guide.id}")["steps"] == 1
    with relayed.guide(task.name, "Read it", id=guide.id) as again:
        assert again.next == "parse"
    assert status(task, guide) == "failed"


def test_an_output_too_large_to_send_keeps_its_ends(client, task):
    task.put_task(task.name, paths=[["fetch"]])
    told = client.guide(task.name, "Read it").step(exit_code=1, stderr=b"\0" * 3_000_000 + TRACEBACK.encode())
    assert "cart.py:41" in told.summary


def test_an_agent_is_led_through_mcp(task):
    async def lead():
        async with Client(build_server(Api(task.http.base_url, {}))) as agent:

            async def call(tool, **arguments):
                result = await agent.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.structured_content

            started = await call("start_run", task=task.name, goal="Read it", invariants=["Be kind"])
            run = {"run_id": started["run_id"]}
            told = await call("report_step", **run, step=started["next"], exit_code=1, stderr=TRACEBACK)
            assert "cart.py:41" in told["fact"]
            assert "Be kind" in (await call("get_run_context", **run, tokens=100))["text"]
            assert (await call("report_step", **run, step=told["next"], success=True))["complete"]
            assert len((await call("add_milestone", **run, summary="read"))["hash"]) == 64
            assert (await agent.call_tool("get_run_context", {"run_id": "../tasks"})).is_error
            return await call("finish_run", **run, success=True)

    task.put_task(task.name, paths=[["parse"], ["ocr"]])
    assert asyncio.run(lead()) == {
        "status": "succeeded",
        "ids": [outcome["id"] for outcome in task.outcomes()],
    }
