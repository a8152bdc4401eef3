from uuid import uuid4

import stage
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument(tracer_provider=stage.provider)
THREAD = {"configurable": {"thread_id": "1"}}


class Model(BaseChatModel):
    _llm_type = "fake"

    def _generate(self, *given, **named):
        raise NotImplementedError

    async def _agenerate(self, *given, **named):
        turn = await stage.take_turn()
        calls = [] if turn in ("ANSWER", "REVIEW") else [{"name": turn, "args": {}, "id": uuid4().hex}]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(turn, tool_calls=calls))])


def ask() -> str:
    """Asks a person."""
    return interrupt("May I?")


async def think(state):
    message = await Model().ainvoke(state["messages"])
    if message.content == "REVIEW":
        ask()
    return {"messages": [message]}


def booking_agent() -> str:
    """OpenInference takes anything with this word in its name for an agent."""
    return "booked"


def graph(name="refunds", **more):
    tools = [stage.find, stage.pay, stage.broken, stage.slow, ask, booking_agent]
    builder = StateGraph(MessagesState).add_node("agent", think)
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=ValueError))
    builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge(
        "tools", "agent"
    )
    return builder.compile(InMemorySaver(), name=name, **more)


def run(compiled):
    return compiled.ainvoke({"messages": [("user", stage.PROMPT)]}, THREAD)


async def resumed(answer, **more):
    compiled = graph(**more)
    await run(compiled)
    await compiled.ainvoke(answer, THREAD)


for scene in stage.SCENES:
    stage.record(scene, lambda: run(graph()))
stage.record("resumed", lambda: resumed(Command(resume="yes")), stage.SCENES["paused"])
stage.record("paused_in_node", lambda: run(graph()), ["find", "REVIEW"])
stage.record("breakpoint", lambda: run(graph(interrupt_before=["tools"])), ["find"])
stage.record("breakpoint_resumed", lambda: resumed(None, interrupt_before=["tools"]), ["find", "ANSWER"])
stage.record("unnamed", lambda: run(graph(None)), ["booking_agent", "ANSWER"])
