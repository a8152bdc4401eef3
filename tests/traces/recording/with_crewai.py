import asyncio
import sys
import time
from contextlib import suppress
from uuid import uuid4

import stage
from crewai import Agent, BaseLLM, Crew, Task
from crewai.events import crewai_event_bus
from crewai.flow import Flow, HumanFeedbackPending, human_feedback, listen, start
from crewai.tools import BaseTool
from openinference.instrumentation.crewai import CrewAIInstrumentor

CrewAIInstrumentor().instrument(
    tracer_provider=stage.provider, use_event_listener="crewai_events" in sys.argv
)


class Scripted(BaseLLM):
    def call(self, *given, **named):
        time.sleep(0.005)
        turn = stage.next_turn()
        if turn == "HANG":
            slow()
        call = {"id": uuid4().hex, "function": {"name": turn, "arguments": "{}"}}
        return "Done" if turn == "ANSWER" else [call]

    def supports_function_calling(self):
        return True


def slow():
    """A crew runs in a thread, which only Ctrl-C stops."""
    raise KeyboardInterrupt


def tool(function):
    class Tool(BaseTool):
        def _run(self):
            return function()

    return Tool(name=function.__name__, description=function.__doc__)


def kick_off(roles=("clerk",), **named):
    tools = [tool(each) for each in (stage.find, stage.pay, stage.broken, slow)]
    llm = Scripted(model="fake")
    agents = [
        Agent(role=role, goal="Help", backstory="", llm=llm, tools=tools, max_retry_limit=0) for role in roles
    ]
    tasks = [Task(description=stage.PROMPT, expected_output="A word", agent=agent) for agent in agents]
    try:
        with suppress(KeyboardInterrupt):
            Crew(agents=agents, tasks=tasks, tracing=False, **named).kickoff()
    finally:
        crewai_event_bus.flush()


class Later:
    def request_feedback(self, context, flow):
        raise HumanFeedbackPending(context=context)


class Refunds(Flow):
    @start()
    def look(self):
        return tool(stage.find).run()

    @listen(look)
    @human_feedback("May I?", provider=Later())
    def review(self):
        return "A refund"


for scene in ("works", "recovers", "fails"):
    stage.record(scene, lambda: asyncio.to_thread(kick_off, name="refunds"))
turns = ["find", "ANSWER", "pay", "ANSWER"]
stage.record("unnamed", lambda: asyncio.to_thread(kick_off, ("scout", "clerk")), turns)
# The listener ends no span of a run that is stopped.
if "crewai_events" not in sys.argv:
    stage.record("paused", lambda: Refunds(name="refunds").kickoff_async())
    for scene in ("cancelled_in_tool", "cancelled_in_model"):
        stage.record(scene, lambda: asyncio.to_thread(kick_off, name="refunds"))
