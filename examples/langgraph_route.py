"""A graph that reads a date by the path that Trodden suggests, and asks a person as its last resort.

Install the client's `langgraph` extra and start `trodden serve`, then: python examples/langgraph_route.py
"""

from datetime import date
from email.utils import parsedate_to_datetime

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from trodden_client import Trodden
from trodden_client.langgraph import RouteState, add_route


class State(RouteState):
    text: str
    day: str


def read_iso(state: State) -> dict[str, str]:
    return {"day": str(date.fromisoformat(state["text"]))}


def read_email(state: State) -> dict[str, str]:
    return {"day": str(parsedate_to_datetime(state["text"]).date())}


def ask_person(state: State) -> dict[str, str]:
    return {"day": interrupt(f"Which day is {state['text']!r}?")}


builder = StateGraph(State)
builder.add_node(ask_person)
route = add_route(
    builder,
    Trodden(),
    "read-date",
    {"iso": read_iso, "email": read_email},
    candidates=[["iso"], ["email"]],
    context=lambda state: {"length": len(state["text"])},
    otherwise="ask_person",
)
builder.add_edge(START, route)
graph = builder.compile(checkpointer=InMemorySaver())

for text in ["2026-03-01", "Mon, 02 Mar 2026 09:00:00 +0000", "the day after"]:
    thread = {"configurable": {"thread_id": text}}
    state = graph.invoke({"text": text}, thread)
    if "__interrupt__" in state:
        print(state["__interrupt__"][0].value)
        state = graph.invoke(Command(resume="2026-03-03"), thread)
    print(f"{text!r} is {state['day']}")
