"""Route part of a LangGraph graph by Trodden's suggestion, or advise an agent that chooses its own tools."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trodden_client import _cleaning as cleaning
from trodden_client._attempt import PathAttempt, Step
from trodden_client._client import Trodden
from trodden_client._driving import PendingCall, Script, adrive, drive
from trodden_client._errors import TroddenError, is_failure
from trodden_client._following import Costs, charge, check_scoring, report_success
from trodden_client._request import AttemptTerms, Json, PathRequest
from trodden_client._routing import PathFinder, giving_up
from trodden_client._tried import read_tried

try:
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langgraph.errors import ParentCommand
    from langgraph.graph import END, StateGraph
    from langgraph.types import Command

    # The kind that LangGraph uses, or a state could not derive from MessagesState too.
    from typing_extensions import TypedDict

    from trodden_client._messages import Adviser
    from trodden_client._nodes import KEY, Commands, Graph, commands_in, state_of, tool_error_in, writes_of
except ModuleNotFoundError as missing:
    missing.add_note("Install the extra: pip install './client[langgraph]', in a clone of Trodden.")
    raise

__all__ = ["Adviser", "RouteState", "add_route"]

ENTRY = "choose_path"

Move = Script[Commands]


class RouteState(TypedDict, total=False):
    """A base for the graph's state. The attempt is kept there, so that it survives a checkpoint."""

    trodden: dict[str, Any]


def add_route(
    graph: StateGraph[Any, Any, Any, Any],
    trodden: Trodden,
    task: str,
    nodes: Mapping[str, Any],
    *,
    then: str = END,
    otherwise: str | None = None,
    candidates: Iterable[Sequence[str]] | None = None,
    default: Sequence[str] | None = None,
    context: Callable[[Any], Mapping[str, object]] | None = None,
    text: Callable[[Any], str | None] | None = None,
    user: Callable[[Any], object] | None = None,
    learner: str | None = None,
    attempts: int | None = None,
    backtrack: bool = True,
    once: Iterable[str] = (),
    costs: Costs | None = None,
    reward: Callable[[Any, Json], Any] | None = None,
    step_timeout: float | None = None,
    prefix: str = "",
) -> str:
    """Adds `nodes`, to be run in the order that Trodden suggests, and returns the node to enter them by.

    A node that fails is gone round or retried. The graph goes on to `then` when a path has worked, and to
    `otherwise` when none has; without `otherwise`, the last node's exception is raised. `context`, `text`
    and `user` are read from the state. An async node that takes over `step_timeout` seconds has failed.
    `prefix` goes before the name of each node that is added.

    `costs` gives each node's cost, as a number or as a function of its update to the state. `reward` scores
    a path that worked from 0 to 1, given the graph's state before its last node and that node's update.
    """
    if KEY not in graph.schemas[graph.state_schema]:
        raise TypeError(
            f"The graph's state needs the key {KEY!r}. Derive it from RouteState, or add the field."
        )
    steps = {cleaning.nfc(name): node for name, node in nodes.items()}
    finder = PathFinder(trodden._core, steps, attempts, backtrack, cleaning.names(once, "once"))
    terms = AttemptTerms(candidates=candidates, default=default, learner=learner)
    request = trodden._request(task, (), terms)
    priced = None if costs is None else {cleaning.nfc(name): cost for name, cost in costs.items()}
    check_scoring(steps, priced, reward)
    route = _Route(
        graph, finder, request, context, text, user, priced, reward, step_timeout, prefix, then, otherwise
    )
    finder.check(request)
    exits = (*(prefix + name for name in steps), then, *([otherwise] if otherwise else []))
    graph.add_node(prefix + ENTRY, route.entry(), destinations=exits)
    for name, node in steps.items():
        route.add(prefix + name, node, exits)
    return prefix + ENTRY


@dataclass(frozen=True)
class _Route:
    graph: Graph
    finder: PathFinder
    request: PathRequest
    context: Callable[[Any], Mapping[str, object]] | None
    text: Callable[[Any], str | None] | None
    user: Callable[[Any], object] | None
    costs: Costs | None
    reward: Callable[[Any, Json], Any] | None
    step_timeout: float | None
    prefix: str
    then: str
    otherwise: str | None

    def entry(self) -> Runnable[Any, Commands]:
        async def awaited(state: Any) -> Commands:
            return await adrive(self.enter(state), self.finder.core)

        return RunnableLambda(lambda state: drive(self.enter(state)), awaited, name=KEY)

    def add(self, name: str, node: Any, exits: Sequence[str]) -> None:
        graph = self.graph
        # LangGraph itself works out the node's input schema, what to inject, and where it may go.
        own = graph.add_node(name, node).nodes.pop(name)
        runnable: Any = own.runnable

        # LangGraph finds a subgraph among the variables that these close over.
        def plain(values: Json, config: RunnableConfig) -> Commands:
            state = state_of(graph, own.input_schema, values)
            return drive(self.step(partial(runnable.invoke, state, config), values))

        async def awaited(values: Json, config: RunnableConfig) -> Commands:
            state = state_of(graph, own.input_schema, values)
            move = self.step(partial(runnable.ainvoke, state, config), values)
            return await adrive(move, self.finder.core, self.step_timeout)

        class Values(TypedDict):
            """The node's own keys and the graph's, as they are stored."""

        graph.schemas[Values] = graph.schemas[graph.state_schema] | graph.schemas[own.input_schema]
        calls = (node, type(node).__call__)
        # A plain function's thread cannot be stopped, so it gets no timeout.
        can_wait = isinstance(node, Runnable) or any(map(inspect.iscoroutinefunction, calls))
        action: Any = RunnableLambda(plain, awaited if can_wait else None, name=KEY)
        onward = tuple(exit for exit in dict.fromkeys([*exits, *(own.ends or ())]) if exit != name)
        graph.add_node(name, action, input_schema=Values, destinations=onward)

    def enter(self, state: Any) -> Move:
        request = replace(
            self.request,
            context=cleaning.context(
                self.context(state) if self.context else None, self.finder.core.warnings
            ),
            text=cleaning.request_text(self.text(state) if self.text else None, self.finder.core.warnings),
            user=cleaning.user(self.user(state) if self.user else None),
        )
        attempt = yield PendingCall(partial(self.finder.start, request), asks=True)
        return (yield from self._onward(attempt, 1, lambda: state, {}))

    def step(self, node: Callable[[], Any], values: Json) -> Move:
        attempt, made = self._restore(values.get(KEY))
        state = partial(state_of, self.graph, self.graph.state_schema, values)
        # The node may add to this list in place.
        messages = copy(values.get("messages"))
        assert attempt.upcoming is not None
        returned: Commands = []
        failure: Exception | None = None
        # As in `follow`, a node that is not listed is free.
        price = None if self.costs is None else self.costs.get(attempt.upcoming, 0.0)
        try:
            with attempt.begin(attempt.upcoming) as step:
                step.cost = None if callable(price) else price
                returned = commands_in((yield PendingCall(node)))
                if (message := tool_error_in(returned, messages)) is not None:
                    step.fail(message)
        except ParentCommand as leaving:
            self.finder.core.report(attempt.outcome(leaving))
            raise
        except Exception as error:
            # A pause or a cancellation reports nothing, since the graph may resume from its checkpoint.
            if not is_failure(error) or _needs_ainvoke(error):
                raise
            failure = error
        update = dict(writes_of(returned))
        if callable(price) and failure is None:
            charge(step, price, update, self.finder.core.warnings)
        # It goes into the checkpoint, so it must be a plain number.
        step.cost = cleaning.amount(step.cost, "cost", self.finder.core.warnings)
        if any(command.goto or command.graph for command in returned):
            if step.success and attempt.upcoming is None:
                yield from self._finish(attempt, state, update)
            else:
                self.finder.core.report(attempt.outcome(cancelled=bool(step.success)))
            return returned
        if step.success:
            return returned + (yield from self._onward(attempt, made, state, update))
        self.finder.core.report(attempt.outcome())
        try:
            detour = yield PendingCall(partial(self.finder.next_attempt, attempt, made), asks=True)
        except TroddenError as cause:
            note = giving_up(attempt, cause)
        else:
            return returned + (yield from self._onward(detour, made + 1, state, {}))
        if self.otherwise is not None:
            return [*returned, Command(update=_saved(attempt, made), goto=self.otherwise)]
        failure = failure or TroddenError(step.error)
        failure.add_note(note)
        raise failure

    def _finish(self, attempt: PathAttempt, state: Callable[[], Any], update: Json) -> Script[None]:
        reward = self.reward
        score = None if reward is None else lambda made: reward(state(), made)
        return report_success(self.finder, attempt, score, update)

    def _onward(self, attempt: PathAttempt, made: int, state: Callable[[], Any], update: Json) -> Move:
        if attempt.upcoming is None:
            yield from self._finish(attempt, state, update)
        goto = self.then if attempt.upcoming is None else self.prefix + attempt.upcoming
        return [Command(update=_saved(attempt, made), goto=goto)]

    def _restore(self, saved: Json | None) -> tuple[PathAttempt, int]:
        if saved and saved["task"] == self.request.task:
            asked: Json = {"done": tuple(saved["done"]), "avoid": tuple(saved["avoid"])}
            # A graph that an earlier release paused has none of these.
            asked |= {"tried": read_tried(saved.get("tried")), "attempts": saved.get("attempts")}
            asked |= {"job": saved.get("job"), "text": saved.get("text")}
            request = replace(self.request, context=saved["context"], user=saved["user"], **asked)
            steps = [Step(**step) for step in saved["steps"]]
            attempt = PathAttempt(request, tuple(saved["path"]), saved["decision_id"], saved["id"], steps)
            if attempt.upcoming is not None:
                return attempt, saved["attempt"]
        entry = self.prefix + ENTRY
        raise RuntimeError(f"A route's node was reached from outside it. Point the edge at {entry!r}.")


def _saved(attempt: PathAttempt, made: int) -> Json:
    """Plain data, which any checkpointer can store. Paused graphs hold this layout, so only add to it."""
    request = attempt.request
    asked = {"task": request.task, "context": request.context, "text": request.text, "user": request.user}
    bounds = {"done": list(request.done), "avoid": list(request.avoid)}
    decided = {"id": attempt.id, "decision_id": attempt.decision_id, "path": list(attempt.path)}
    tried = [each._asdict() | {"path": list(each.path)} for each in request.tried]
    job = {"job": request.job, "attempts": request.attempts, "tried": tried}
    return {KEY: asked | bounds | job | decided | {"steps": attempt.step_reports(), "attempt": made}}


def _needs_ainvoke(error: Exception) -> bool:
    """An async node in a graph that was run with `invoke` is the caller's mistake, and not the node's."""
    return isinstance(error, TypeError) and str(error).startswith("No synchronous function provided")
