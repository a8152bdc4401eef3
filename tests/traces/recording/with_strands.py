import os
from uuid import uuid4

import stage
from strands import Agent, ToolContext, tool
from strands.models import Model
from strands.telemetry import tracer


class Scripted(Model):
    def update_config(self, **config):
        pass

    def get_config(self):
        return {}

    def structured_output(self, *given, **named):
        raise NotImplementedError

    async def stream(self, *given, **named):
        turn = await stage.take_turn()
        yield {"messageStart": {"role": "assistant"}}
        if turn == "ANSWER":
            yield {"contentBlockDelta": {"delta": {"text": "Done"}}}
        else:
            yield {"contentBlockStart": {"start": {"toolUse": {"name": turn, "toolUseId": uuid4().hex}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": "{}"}}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if turn == "ANSWER" else "tool_use"}}


@tool(context=True)
def ask(tool_context: ToolContext) -> str:
    """Asks a person."""
    return tool_context.interrupt("approval", reason="May I?")


@tool(context=True)
def stop(tool_context: ToolContext) -> str:
    """Cancels the run by the framework's own means."""
    tool_context.agent.cancel()
    return "stopping"


@tool
def refuses() -> dict:
    """Fails without raising."""
    return {"status": "error", "content": [{"text": "the till is shut"}]}


def agent():
    tools = [*map(tool, (stage.find, stage.pay, stage.broken, stage.slow)), ask, stop, refuses]
    return Agent(Scripted(), name="refunds", tools=tools, callback_handler=None)


async def resumed():
    refunds = agent()
    [asked] = (await refunds.invoke_async(stage.PROMPT)).interrupts
    await refunds.invoke_async([{"interruptResponse": {"interruptId": asked.id, "response": "yes"}}])


for scene in stage.SCENES:
    stage.record(scene, lambda: agent().invoke_async(stage.PROMPT))
stage.record("resumed", resumed, stage.SCENES["paused"])
stage.record("stopped", lambda: agent().invoke_async(stage.PROMPT), ["find", "stop", "ANSWER"])
stage.record("error_result", lambda: agent().invoke_async(stage.PROMPT), ["refuses", "pay", "ANSWER"])
# Strands reads this as it makes its one tracer.
os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
tracer._tracer_instance = None
stage.record(
    "paused_in_latest_conventions", lambda: agent().invoke_async(stage.PROMPT), stage.SCENES["paused"]
)
