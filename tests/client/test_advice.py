"""Advice for an agent with no set path, through the client."""

import asyncio
from contextlib import suppress

import pytest
from trodden_client import Trodden

from tests.support.agents import TOOLS, repairs
from tests.support.client_rig import both_clients


def test_advice_follows_the_steps_so_far_and_the_run_is_reported(client, task):
    task.report(repairs(task.name))
    with client.agent(task.name, tools=TOOLS, context={"repo": "web"}, user="ada", text="Mend it") as run:
        for name in ("search", "edit"):
            with run.step(name):
                pass
        with suppress(AssertionError), run.step("test"):
            raise AssertionError("1 failed")
        advice = run.advise()
        run.success, run.reward = True, 0.5
    assert max(advice.options, key=lambda option: option.usual).step == "edit"
    assert 0.1 < advice.success < 0.9
    assert advice.prompt.endswith(advice.why)
    assert ("finish now" if advice.finish else repr(advice.step)) in advice.prompt
    outcome = task.outcomes(client)[-1]
    assert (outcome["id"], outcome["path"], outcome["reward"]) == (run.id, ["search", "edit", "test"], 0.5)
    assert (outcome["context"], outcome["user"]) == ({"repo": "web"}, "ada")
    assert outcome["steps"][-1]["error"] == "AssertionError: 1 failed"


def test_a_run_that_stops_when_told_to_is_reported_as_giving_up(client, task):
    task.report([{"task": task.name, "path": ["search"], "success": False}] * 300)

    async def agent(obeys):
        async with client.agent(task.name) as run:
            advice = await run.aadvise()
            assert (advice.give_up, advice.step, advice.finish) == (True, None, False)
            assert "give up" in advice.prompt
            if not obeys:
                with run.step("search") as step:
                    step.fail("nothing found")

    task.put_task(task.name, give_up_below=0.5)
    # A few runs are let go on, so that giving up does not confirm itself.
    for obeys in (True, False):
        for _ in range(20):
            with suppress(AssertionError):
                asyncio.run(agent(obeys))
                break
        outcome = task.outcomes(client)[-1]
        assert (outcome["success"], outcome.get("gave_up", False)) == (False, obeys)


@both_clients
def test_a_caller_may_keep_the_steps_itself(client, task):
    task.report(repairs(task.name))
    steps = ["search", {"name": "edit"}, {"name": "test", "error": ValueError("1 failed")}]
    for advice in (client.advise(task.name, steps), asyncio.run(client.aadvise(task.name, steps))):
        assert max(advice.options, key=lambda option: option.usual).step == "edit"
    client.report(task.name, steps=steps, gave_up=True)
    outcome = task.outcomes(client)[-1]
    assert (outcome["path"], outcome["success"], outcome["gave_up"]) == (
        ["search", "edit", "test"],
        False,
        True,
    )
    assert [step["success"] for step in outcome["steps"]] == [True, True, False]
    with pytest.raises(TypeError, match="'tool'"):
        client.advise(task.name, [{"tool": "edit"}])


def test_an_embedding_goes_with_the_questions_and_the_report(relayed, relay, task):
    with relayed.agent(task.name, tools=TOOLS, embedding=[0.5, 1]) as run:
        assert run.advise().success is not None
    assert "text_features" in task.outcomes(relayed)[0]
    assert relay.bodies("/v1/next")[0]["embedding"] == [0.5, 1]


@both_clients
def test_a_new_task_adds_nothing_to_the_prompt(client, task, caplog):
    assert client.advise(task.name).why == "The task is new."
    guess = client.advise(task.name, tools=TOOLS)
    assert (guess.prompt, {option.step for option in guess.options} >= set(TOOLS)) == ("", True)
    assert not caplog.records


@pytest.mark.parametrize("mode", ["cut", "hang", "older", 200, 500])
def test_an_agent_goes_on_without_advice_and_its_run_is_kept(relay, task, mode, caplog):
    relay.mode = mode
    with Trodden(relay.url, timeout=0.2 if mode == "hang" else 60) as client:
        with client.agent(task.name, tools=TOOLS, text="Mend it") as run:
            advice = run.advise()
            with run.step("search"):
                relay.mode = mode if mode == "older" else "pass"
            run.give_up()
        assert (advice.step, advice.finish, advice.give_up, advice.prompt) == (None, False, False, "")
        assert "goes on without advice" in caplog.text
        (outcome,) = task.outcomes(client)
    assert (outcome["path"], outcome["success"], "gave_up" in outcome) == (["search"], False, mode != "older")


def test_a_long_run_with_odd_tool_names_is_advised_and_reported(client, task):
    with client.agent(task.name, tools=TOOLS) as run:
        for name in [*["edit"] * 600, "", "a\nb", "x" * 300, "submit"]:
            with run.step(name):
                pass
        assert run.advise().success is not None
    (outcome,) = task.outcomes(client)
    assert (len(outcome["path"]), outcome["path"][-1], outcome["success"]) == (500, "submit", True)


@pytest.mark.parametrize(("error", "field"), [(ValueError, "success"), (KeyboardInterrupt, "cancelled")])
def test_an_exception_passes_through_and_ends_the_run(client, task, error, field):
    with pytest.raises(error), client.agent(task.name) as run, run.step("edit"):
        raise error
    assert task.outcomes(client)[0][field] is (field == "cancelled")
