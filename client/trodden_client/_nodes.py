"""What a LangGraph node takes and returns, read as a plain graph reads it."""

import inspect
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from itertools import takewhile
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.errors import InvalidUpdateError
from langgraph.graph import StateGraph
from langgraph.types import Command, Send
from pydantic import BaseModel

from trodden_client._request import Json

KEY = "trodden"

Graph = StateGraph[Any, Any, Any, Any]
Commands = list[Command[str]]


def state_of(graph: Graph, schema: type, values: Json) -> Any:
    fields = {name: values[name] for name in graph.schemas[schema] if name in values}
    return schema(**fields) if is_dataclass(schema) or issubclass(schema, BaseModel) else fields


def commands_in(returned: Any) -> Commands:
    """Whatever a node may return, in one form: each update is a list of pairs, as a key may repeat."""
    several = isinstance(returned, list | tuple) and not _annotated(returned)
    commands: Commands = []
    for part in returned if several else [returned]:
        if not isinstance(part, Command):
            part = Command(goto=part) if isinstance(part, Send) else Command(update=part)
        # A node that returns the whole state would write the attempt back as it was.
        commands.append(replace(part, update=[pair for pair in _pairs(part.update) if pair[0] != KEY]))
    return commands


def _annotated(value: Any) -> list[str]:
    names = (name for kind in reversed(type(value).__mro__) for name in inspect.get_annotations(kind))
    return [name for name in dict.fromkeys(names) if hasattr(value, name)]


def _pairs(update: Any) -> list[tuple[str, Any]]:
    if update is None or isinstance(update, Mapping):
        return list((update or {}).items())
    if isinstance(update, BaseModel):
        # A field that was left at its default of None is no update.
        unset = {name for name, field in type(update).model_fields.items() if field.default is None}
        unset -= update.model_fields_set
        return [(name, value) for name, value in update if value is not None or name not in unset]
    if names := _annotated(update):
        return [(name, getattr(update, name)) for name in names]
    if isinstance(update, list | tuple) and all(isinstance(pair, tuple) for pair in update):
        return list(update)
    raise InvalidUpdateError(f"A node must return a dict, a state or a Command, not {type(update).__name__}.")


def writes_of(commands: Commands) -> list[tuple[str, Any]]:
    return [pair for command in commands for pair in command.update or ()]


def tool_error_in(commands: Commands, before: Any) -> str | None:
    """A ToolNode tells of an error that it handled in a message, and raises nothing."""
    for name, messages in writes_of(commands):
        if name == "messages":
            latest = reversed(_added(_listed(messages), _listed(before)))
            for message in takewhile(lambda message: isinstance(message, ToolMessage), latest):
                if message.status == "error":
                    return str(message.content)
    return None


def _listed(messages: Any) -> list[Any]:
    return list(messages) if isinstance(messages, list | tuple) else [messages]


def _added(messages: list[Any], before: list[Any]) -> list[Any]:
    """A subgraph, or a node that returns its whole state, hands back the messages that it was given."""
    if messages[: len(before)] == before:
        return messages[len(before) :]

    def identity(message: Any) -> Any:
        return getattr(message, "id", None) or id(message)

    known = set(map(identity, before))
    return [message for message in messages if identity(message) not in known]
