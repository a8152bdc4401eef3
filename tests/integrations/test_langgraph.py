import asyncio
import operator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated, Literal, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel
from trodden_client import Trodden
from trodden_client.langgraph import RouteState, add_route

from tests.support.api import A, B

OCR = ["fetch", "ocr"]
THREAD = {"configurable": {"thread_id": "1"}}


class State(RouteState):
    ran: Annotated[list[str], operator.add]


def noting(name):
    return lambda state: {"ran": [name]}


def broken(state):
    raise ValueError("no text")


def pausing(state):
    return {"ran": [interrupt("May I?")]}


def build(client, task, nodes, state=State, saver=None, **options):
    builder = StateGraph(state)
    for name in ("answer", "apologise"):
        builder.add_node(name, noting(name))
    nodes = {name: noting(name) for name in [*A, *B, *OCR]} | nodes
    builder.add_edge(START, add_route(builder, client, task.name, nodes, **options))
    return builder.compile(checkpointer=saver)


def verdicts(task, client):
    return [(outcome["path"], outcome.get("success")) for outcome in task.outcomes(client)]


@pytest.mark.parametrize("awaited", [False, True])
def test_a_failed_node_is_gone_round(client, task, awaited):
    task.prefer(A, B, OCR)
    terms = {"context": lambda state: {"seen": len(state["ran"])}, "user": lambda state: state["ran"][0]}
    graph = build(client, task, {"parse": broken}, then="answer", **terms)
    state = asyncio.run(graph.ainvoke({"ran": ["ada"]})) if awaited else graph.invoke({"ran": ["ada"]})
    assert state["ran"] == ["ada", "fetch", "ocr", "answer"]
    first, second = task.outcomes(client)
    assert (first["failed_step"], first["steps"][1]["error"]) == (1, "ValueError: no text")
    assert (second["id"], second["done"], second["probability"]) == (state["trodden"]["id"], ["fetch"], 1)
    assert (second["context"], second["user"]) == ({"seen": 1}, "ada")


def test_when_no_path_works(client, task):
    task.prefer(A)
    with pytest.raises(ValueError, match="tried no other path"):
        build(client, task, {"parse": broken}, candidates=[A]).invoke({})
    graph = build(client, task, {"parse": broken}, candidates=[A], then="answer", otherwise="apologise")
    assert graph.invoke({})["ran"] == ["fetch", "apologise"]
    assert verdicts(task, client) == [(A, False)] * 2


def test_an_interrupt_is_no_failure_and_resumes_anywhere(client, task):
    task.prefer(A, B)
    saver = InMemorySaver()
    assert "__interrupt__" in build(client, task, {"parse": pausing}, saver=saver).invoke({}, THREAD)
    assert task.outcomes(client) == []
    with Trodden(task.server.url) as other:
        graph = build(other, task, {"parse": pausing}, saver=saver)
        assert graph.invoke(Command(resume="yes"), THREAD)["ran"] == ["fetch", "yes"]
        assert verdicts(task, other) == [(A, True)]
    assert "probability" in task.outcomes()[0]


@pytest.mark.parametrize("released", [False, True], ids=["now", "paused by an earlier release"])
def test_the_job_survives_a_pause(client, task, released):
    task.prefer(A, OCR)
    graph = build(client, task, {"parse": broken, "ocr": pausing}, saver=InMemorySaver())
    saved = graph.invoke({}, THREAD)["trodden"]
    if released:
        saved = {key: value for key, value in saved.items() if key not in ("job", "tried", "attempts")}
    graph.invoke(Command(resume="yes", update={"trodden": saved}), THREAD)
    first, second = task.outcomes(client)
    assert (second["success"], second["job"]) == (True, first["job"])
    assert second["tried"] == [{"path": A, "failed_step": 1, "error": "ValueError: no text"}]


def test_a_replay_counts_once_and_a_new_turn_counts_anew(client, task):
    graph = build(client, task, {}, saver=InMemorySaver(), candidates=[A])
    graph.invoke({}, THREAD)
    before_parse = next(state for state in graph.get_state_history(THREAD) if state.next == ("parse",))
    graph.invoke(None, before_parse.config)
    assert (verdicts(task, client), client.dropped) == ([(A, True)], 0)
    graph.invoke({}, THREAD)
    assert verdicts(task, client) == [(A, True)] * 2


def test_an_interrupt_in_a_plain_run_cancels_it(client, task):
    def node(state):
        with client.run(task.name, candidates=[["ask"]]) as run, run.step("ask"):
            return pausing(state)

    builder = StateGraph(State).add_node(node).add_edge(START, "node")
    builder.compile(checkpointer=InMemorySaver()).invoke({}, THREAD)
    assert task.outcomes(client)[0]["cancelled"]


def test_nodes_keep_what_langgraph_injects_and_may_time_out(client, task):
    async def hanging(state):
        await asyncio.Event().wait()

    async def browser(state: State, config: RunnableConfig):
        return Command(update={"ran": [config["configurable"]["thread_id"]]})

    class Parser:
        def __call__(self, state: State, runtime: Runtime):
            return {"ran": [type(runtime).__name__]}

    task.prefer(A, B)
    graph = build(client, task, {"fetch": hanging, "browser": browser, "parse": Parser()}, step_timeout=0.01)
    assert asyncio.run(graph.ainvoke({}, THREAD))["ran"] == ["1", "Runtime"]
    assert verdicts(task, client) == [(A, False), (B, True)]


def test_a_tool_nodes_handled_error_is_a_failure(client, task):
    class Chat(MessagesState, RouteState):
        pass

    def divide(by: int) -> float:
        """Divides."""
        return 1 / by

    call = AIMessage("", tool_calls=[{"name": "divide", "args": {"by": 0}, "id": "1"}])
    task.prefer(["tools"], ["guess"])
    nodes = {"tools": ToolNode([divide], handle_tool_errors=True), "guess": lambda state: None}
    assert build(client, task, nodes, Chat).invoke({"messages": [call]})["messages"][-1].status == "error"
    assert verdicts(task, client) == [(["tools"], False), (["guess"], True)]


def test_a_subgraph_may_be_a_step_and_pause(client, task):
    class Plain(RouteState):
        ran: list[str]

    inner = StateGraph(Plain).add_node(pausing).add_edge(START, "pausing").compile()
    graph = build(client, task, {"parse": inner}, Plain, InMemorySaver(), candidates=[A])
    graph.invoke({}, THREAD)
    assert graph.get_state(THREAD, subgraphs=True).tasks[0].state.next == ("pausing",)
    assert graph.invoke(Command(resume="yes"), THREAD)["ran"] == ["yes"]
    assert verdicts(task, client) == [(A, True)]


def test_a_node_may_return_several_updates(client, task):
    nodes = {"fetch": lambda state: [Command(update={"ran": ["one"]}), {"ran": ["two"]}]}
    assert build(client, task, nodes, candidates=[A]).invoke({})["ran"] == ["one", "two", "parse"]


def test_a_node_may_leave_the_route(client, task):
    graph = build(client, task, {"fetch": lambda state: Command(goto="apologise")}, candidates=[A])
    assert graph.invoke({})["ran"] == ["apologise"]
    assert task.outcomes(client)[0]["cancelled"]


class Model(BaseModel):
    count: int = 0
    trodden: dict | None = None


@dataclass(slots=True)
class Record:
    count: int = 0
    trodden: dict | None = None


@pytest.mark.parametrize(
    ("state", "add"),
    [
        (Model, lambda state: state.model_copy(update={"count": state.count + 1})),
        (Record, lambda state: replace(state, count=state.count + 1)),
    ],
)
def test_other_kinds_of_state_and_a_repeated_step(client, task, state, add):
    assert (
        build(client, task, {"add": add}, state, candidates=[["add"] * 3]).invoke({"count": 1})["count"] == 4
    )


class Profile(BaseModel):
    name: str | None = None
    city: str | None = None
    ran: Annotated[list[str], operator.add] = []
    trodden: dict | None = None


class Named(BaseModel):
    name: str
    # The graph's own state lacks it.
    secret: str = "unset"


class City(TypedDict):
    city: str
    left: RemainingSteps


def takes_a_model(state: Named):
    return {"city": f"{type(state).__name__} {state.secret}"}


async def takes_a_dict(state: City):
    return {"name": f"{sorted(state)} {state['city']} {state['left'] > 0}"}


def yields(state):
    yield {"city": "Rome"}


def leaves(state) -> Command[Literal["answer"]]:
    return Command(update=Profile(city="Rome"), goto="answer")


@pytest.mark.parametrize(
    "node",
    [
        takes_a_model,
        takes_a_dict,
        yields,
        leaves,
        lambda state: Profile(city="Rome"),
        lambda state: Profile(city=None),
        lambda state: Command(update=[("ran", ["one"]), ("ran", ["two"])]),
        lambda state: Send("answer", state),
        {"city": lambda state: state.name},
    ],
)
def test_a_node_does_what_it_does_in_a_plain_graph(client, task, node):
    plain, routed = (StateGraph(Profile).add_node("answer", noting("answer")) for _ in range(2))
    plain.add_node("node", node).add_edge(START, "node")
    routed.add_edge(START, add_route(routed, client, task.name, {"node": node}, candidates=[["node"]]))
    given = {"name": "Ada", "city": "London"}
    expected, state = (asyncio.run(graph.compile().ainvoke(given)) for graph in (plain, routed))
    state.pop("trodden")
    assert state == expected != given | {"ran": []}
    assert verdicts(task, client) == [(["node"], True)]


def test_a_callers_mistake_is_raised_and_blames_no_node(client, task):
    with pytest.raises(ValueError, match="validation error for Named"):
        build(client, task, {"parse": takes_a_model}, Profile, candidates=[A]).invoke({"city": "Rome"})
    with pytest.raises(TypeError, match="ainvoke"):
        build(client, task, {"parse": takes_a_dict}, Profile, candidates=[A]).invoke({"city": "Rome"})
    assert task.outcomes(client) == []


@pytest.mark.parametrize("reducer", [add_messages, operator.add])
def test_a_node_is_blamed_only_for_the_error_messages_that_it_adds(client, task, reducer):
    class Chat(RouteState):
        messages: Annotated[list, reducer]

    def erring(state):
        return {"messages": [ToolMessage("down", tool_call_id="1", status="error")]}

    for node in (erring, lambda state: None):
        inner = StateGraph(Chat).add_node("node", node).add_edge(START, "node").compile()
        for step in (node, inner):
            graph = build(
                client, task, {"step": step}, Chat, candidates=[["step"]], attempts=1, otherwise=END
            )
            graph.invoke({"messages": [HumanMessage("Hello"), *erring({})["messages"]]})
    assert [success for _, success in verdicts(task, client)] == [False, False, True, True]


def test_routes_in_turn(client, task):
    builder, nodes = StateGraph(State), {"fetch": noting("fetch")}
    second = add_route(builder, client, task.name, nodes, candidates=[["fetch"]], prefix="again_")
    builder.add_edge(START, add_route(builder, client, task.name, nodes, candidates=[[]], then=second))
    graph = builder.compile()
    assert graph.invoke({})["ran"] == ["fetch"]
    assert verdicts(task, client) == [([], True), (["fetch"], True)]
    assert "again_choose_path -.-> again_fetch" in graph.get_graph().draw_mermaid()


def test_mistakes_are_named(client, task):
    class Bare(TypedDict):
        text: str

    with pytest.raises(TypeError, match="RouteState"):
        build(client, task, {}, Bare)
    builder = StateGraph(State)
    add_route(builder, client, task.name, {"fetch": noting("fetch")})
    with pytest.raises(RuntimeError, match="choose_path"):
        builder.add_edge(START, "fetch").compile().invoke({})


@pytest.mark.parametrize("awaited", [False, True])
def test_costs_and_the_reward_are_reported_across_a_pause(client, task, awaited):
    def score(state, update):
        return {("fetch", "yes"): 0.75}[state["ran"][-1], update["ran"][0]]

    async def score_later(state, update):
        return score(state, update)

    async def pausing_later(state):
        return pausing(state)

    task.prefer(["fetch", "parse"], ["fetch", "ocr"])
    costs = {"fetch": lambda update: Decimal(len(update["ran"][0])), "parse": 2}
    nodes = {"parse": broken, "ocr": pausing_later if awaited else pausing}
    reward = score_later if awaited else score
    graph = build(client, task, nodes, saver=InMemorySaver(), costs=costs, reward=reward)
    for given in ({}, Command(resume="yes")):
        asyncio.run(graph.ainvoke(given, THREAD)) if awaited else graph.invoke(given, THREAD)
    failed, worked = task.outcomes(client)
    assert ([step["cost"] for step in failed["steps"]], failed.get("reward")) == ([5, 2], None)
    assert (worked["steps"][-1]["cost"], worked["reward"]) == (0, 0.75)
    assert task.path(A, task.name)["cost"] == 7


def test_a_last_node_that_leaves_the_route_is_scored(client, task):
    task.prefer(A)
    nodes = {"parse": lambda state: Command(update={"ran": ["a", "b"]}, goto="answer")}
    build(client, task, nodes, reward=lambda state, update: 1 / len(update["ran"])).invoke({})
    assert task.outcomes(client)[0]["reward"] == 0.5


def test_a_cost_or_a_reward_that_cannot_be_worked_out_fails_no_run(client, task, caplog):
    task.prefer(A)
    graph = build(client, task, {}, costs={"fetch": broken, "parse": -1}, reward=lambda state, update: 1 / 0)
    assert graph.invoke({})["ran"] == A
    (outcome,) = task.outcomes(client)
    assert (outcome["success"], outcome.get("reward"), task.path(A, task.name)["cost"]) == (True, None, None)
    assert "left out the cost of 'fetch'" in caplog.text
    with pytest.raises(ValueError, match="typo"):
        build(client, task, {}, costs={"typo": 1})


def test_the_text_is_read_once_and_reaches_every_attempt(client, task):
    task.prefer(A, OCR)
    build(client, task, {"parse": broken}, text=lambda state: state["ran"][-1]).invoke({"ran": ["a request"]})
    assert [each["text_features"]["length"] for each in task.outcomes(client)] == [9, 9]
