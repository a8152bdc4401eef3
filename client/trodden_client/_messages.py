"""Advice for a LangGraph agent. Its messages are the run so far, so nothing else is kept."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages

from trodden_client._advice import Advice, AdviceRequest, AdviceTerms, step_name
from trodden_client._agent import outcome_of
from trodden_client._attempt import Step
from trodden_client._client import Trodden


class Adviser:
    """For an agent whose model chooses its tools. Call `advise` before the model, and `report` at the end.

    `tools` are the agent's tools, or their names. `context` and `user` are read from the state. So are
    the run's `messages`, which are by default all of the state's.
    """

    def __init__(
        self,
        trodden: Trodden,
        task: str,
        tools: Iterable[Any] | None = None,
        *,
        context: Callable[[Any], Mapping[str, object]] | None = None,
        user: Callable[[Any], object] | None = None,
        messages: Callable[[Any], Sequence[Any]] | None = None,
    ) -> None:
        self._core, self._task, self._context, self._user = trodden._core, task, context, user
        self._tools = None if tools is None else list(map(_name_of, tools))
        self._messages = messages or _all_messages

    def advise(self, state: Any) -> Advice:
        request, messages = self._read(state)
        return request.ask(self._core, _steps_in(messages))

    async def aadvise(self, state: Any) -> Advice:
        return await self._core.off_loop(lambda: self.advise(state))

    def report(
        self,
        state: Any,
        success: bool | None = None,
        *,
        gave_up: bool = False,
        reward: float | None = None,
        cost: float | None = None,
    ) -> str:
        """Queues the run's outcome and returns its id. It does not wait, so an async node can call it too."""
        if success is None and not gave_up:
            raise TypeError("report needs success=True, success=False or gave_up=True")
        request, messages = self._read(state)
        # A run that is reported again from its checkpoint counts once.
        last = messages[-1].id if messages else None
        id = (uuid.uuid4() if last is None else uuid.uuid5(uuid.NAMESPACE_OID, ascii(last))).hex
        verdict = {"success": bool(success), "gave_up": (gave_up and not success) or None}
        told = {"id": id, "reward": reward, "cost": cost}
        self._core.report(outcome_of(request, _steps_in(messages)) | verdict | told)
        return id

    def _read(self, state: Any) -> tuple[AdviceRequest, list[BaseMessage]]:
        messages = convert_to_messages(self._messages(state))
        terms = AdviceTerms(
            tools=self._tools,
            context=self._context(state) if self._context else None,
            text=next((message.text for message in messages if isinstance(message, HumanMessage)), None),
            user=self._user(state) if self._user else None,
        )
        return AdviceRequest.of(self._core, self._task, terms), messages


def _name_of(tool: Any) -> str:
    return tool if isinstance(tool, str) else str(getattr(tool, "name", None) or tool.__name__)


def _all_messages(state: Any) -> Sequence[Any]:
    messages: Sequence[Any] = state["messages"] if isinstance(state, Mapping) else state.messages
    return messages


def _steps_in(messages: Sequence[BaseMessage]) -> list[Step]:
    called: dict[str | None, str] = {}
    steps = []
    for message in messages:
        if isinstance(message, AIMessage):
            called |= {call["id"]: call["name"] for call in message.tool_calls}
        elif isinstance(message, ToolMessage):
            steps.append(Step(step_name(message.name or called.get(message.tool_call_id)), True))
            if message.status == "error":
                steps[-1].fail(message.text)
    return steps
