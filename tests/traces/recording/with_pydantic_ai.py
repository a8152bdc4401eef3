import stage
from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, ModelRetry, RunContext, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


async def model(messages, info):
    turn = await stage.take_turn()
    return ModelResponse([TextPart("Done") if turn == "ANSWER" else ToolCallPart(turn, {})])


def broken() -> str:
    raise ModelRetry("the till is shut")


def ask(context: RunContext) -> str:
    if not context.tool_call_approved:
        raise ApprovalRequired
    return "approved"


def agent(name="refunds"):
    tools = [
        stage.find,
        stage.pay,
        stage.slow,
        broken,
        ask,
        Tool(stage.pay, name="gated", requires_approval=True),
    ]
    return Agent(FunctionModel(model), name=name, tools=tools, output_type=[str, DeferredToolRequests])


async def resumed():
    paused = await agent().run(stage.PROMPT)
    approvals = paused.output.build_results(approve_all=True)
    await agent().run(message_history=paused.all_messages(), deferred_tool_results=approvals)


Agent.instrument_all()
for scene in stage.SCENES:
    stage.record(scene, lambda: agent().run(stage.PROMPT))
stage.record("paused_before_tool", lambda: agent().run(stage.PROMPT), ["find", "gated"])
stage.record("resumed", resumed, stage.SCENES["paused"])
