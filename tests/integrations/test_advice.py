"""Advice for an agent with no set path, through LangGraph."""

import asyncio

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from trodden_client.langgraph import Adviser

from tests.support.agents import repairs


def test_a_tool_calling_agent_is_advised_from_its_messages_and_reported_once(client, task):
    task.report(repairs(task.name))
    verdicts, script, usual = [False, True], ["search", "edit", "test", "edit", "test", "submit"], []

    def run_tests():
        if not verdicts.pop(0):
            raise ValueError("1 failed")

    tools = [tool(name, description=name)(lambda: "ok") for name in ("search", "edit", "submit")]
    tools.append(tool("test", description="test")(run_tests))
    adviser = Adviser(client, task.name, tools, context=lambda state: {"repo": "web"})

    async def model(state):
        advice = await adviser.aadvise(state)
        usual.append(max(advice.options, key=lambda option: option.usual).step)
        calls = [{"name": name, "args": {}, "id": str(len(usual))} for name in script[len(usual) - 1 :][:1]]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    builder = StateGraph(MessagesState).add_node("model", model)
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    builder.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges(
        "model", tools_condition
    )
    state = asyncio.run(builder.compile().ainvoke({"messages": [("user", "Mend the cart")]}))

    assert usual[2:] == ["test", "edit", "test", "submit", None]
    assert adviser.report(state, True) == adviser.report(state, True)
    outcomes = task.outcomes(client)
    assert (len(outcomes), outcomes[-1]["path"], outcomes[-1]["context"]) == (401, script, {"repo": "web"})
    assert [step["success"] for step in outcomes[-1]["steps"]] == [True, True, False, True, True, True]
    assert "1 failed" in outcomes[-1]["steps"][2]["error"]

    adviser.report({"messages": state["messages"][:3]}, gave_up=True)
    assert (task.outcomes(client)[-1]["path"], task.outcomes()[-1]["gave_up"]) == (["search"], True)
