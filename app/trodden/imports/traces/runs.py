"""Which runs a trace holds, and the outcome of each. The same spans give the same answer in any order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from trodden.domain.fields import Json
from trodden.domain.outcome import TEXT_FIELDS
from trodden.domain.times import iso
from trodden.imports.traces.costs import add_costs
from trodden.imports.traces.roles import DEFAULT_NAMES, clean_name
from trodden.imports.traces.spans import Span
from trodden.imports.traces.steps import ToolCall, steps_of
from trodden.imports.traces.tree import SpanNode, began_before, build_tree


class TracedRun(NamedTuple):
    # With a decision id, it has a task only if an attribute gave one.
    outcome: Json
    # The task to use where no decision names one.
    task: str
    # The spans that stand for the whole run.
    span_ids: list[str]
    source: str
    # It is a chain whose parent has not come, and may yet show that it is only a part.
    presumed: bool
    # It takes up a run that paused, whose earlier steps are in another trace.
    resumed: bool
    # Its task is a name that others will share, since nobody gave it one.
    unnamed: bool


class TraceRuns(NamedTuple):
    runs: list[TracedRun]
    # Whether some of it hangs from a span that may be yet to come.
    unfinished: bool


@dataclass(slots=True, eq=False)
class _Scope:
    """A span whose tools make a path."""

    node: SpanNode
    outer: "_Scope | None"
    # Attributes from the plain spans above it, and from those inside it.
    above: Json
    inside: Json = field(default_factory=dict)
    # Of its spans that are inside no tool: those with a prompt, the model calls, and the whole graphs.
    prompted: list[Span] = field(default_factory=list)
    models: list[Span] = field(default_factory=list)
    chains: list[Span] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    inner: "list[_Scope]" = field(default_factory=list)

    def note(self, span: Span) -> None:
        if span.prompt:
            self.prompted.append(span)
        if span.model:
            self.models.append(span)
        if span.role in ("chain", "agent") and not span.part:
            self.chains.append(span)


class _Position(NamedTuple):
    scope: _Scope | None
    # The tool call that it is part of.
    call: ToolCall | None
    marks: Json


def read_trace(trace_id: str, spans: Iterable[Span]) -> TraceRuns:
    nodes = build_tree(spans)
    add_costs(nodes)
    scopes, unfinished = _find_scopes(nodes)
    runs: list[TracedRun] = []
    groups: dict[_Scope, list[_Scope]] = {}
    for scope in scopes:
        group = groups.pop(scope, [])
        group.append(scope)
        if len(scope.calls) == len(scope.inner) == 1 and _same_run(scope.node, scope.inner[0].node):
            groups[scope.inner[0]] = group
        elif run := _run_of(trace_id, group):
            runs.append(run)
    return TraceRuns(sorted(runs, key=lambda run: run.outcome["at"]), unfinished)


def _find_scopes(nodes: list[SpanNode]) -> tuple[list[_Scope], bool]:
    scopes: list[_Scope] = []
    places: dict[SpanNode | None, _Position] = {None: _Position(None, None, {})}
    loose_tools: list[SpanNode] = []
    strays, whole = _above_stray_tools(nodes), _whole_chains(nodes)
    for node in nodes:
        span = node.span
        scope, call, marks = place = places[node.parent]
        if span.role == "tool":
            if call is None:
                call = ToolCall.of(node)
                if scope is None:
                    loose_tools.append(node)
                else:
                    scope.calls.append(call)
                    said: Json = {
                        key: span.marks[key]
                        for key in ("task", "decision_id", "context")
                        if key in span.marks
                    }
                    scope.inside = _merged(said, scope.inside)
            else:
                call.absorb(span)
            place = _Position(scope, call, {})
        elif _opens_run(node, scope, node in strays) or (scope is None and node in whole):
            scopes.append(_Scope(node, scope, marks))
            if scope is not None and call is None:
                scope.calls.append(ToolCall.of(node))
                scope.inner.append(scopes[-1])
            place = _Position(scopes[-1], None, {})
        elif span.marks and scope is None:
            place = _Position(None, call, _merged(marks, span.marks))
        elif span.marks and scope is not None and call is None:
            scope.inside = _merged(scope.inside, span.marks)
        if place.scope is not None and place.call is None:
            place.scope.note(span)
        places[node] = place
    waiting = any(not scope.node.rooted for scope in scopes)
    if loose_tools:
        waiting |= any(node.parent is None and node.span.parent for node in nodes)
    return scopes, waiting


def _above_stray_tools(nodes: list[SpanNode]) -> set[SpanNode]:
    """The spans with a tool below them that knows its task or agent, and no agent's span between."""
    found: set[SpanNode] = set()
    for node in reversed(nodes):
        span = node.span
        if span.role == "tool":
            stray = bool(span.agent or node.identity or "task" in span.defaults)
        else:
            stray = node in found and span.role == "other" and not node.identity
        if stray and node.parent:
            found.add(node.parent)
    return found


def _whole_chains(nodes: list[SpanNode]) -> set[SpanNode]:
    """The chains that hang from a missing span, and seem to be no mere part of it."""
    names: dict[str, set[str]] = {}
    for node in nodes:
        if node.parent is None and node.works:
            names.setdefault(node.span.parent, set()).add(node.span.name)
    return {
        node
        for node in nodes
        if node.span.role == "chain" and not (node.rooted or node.span.part)
        if node.tools_below or node.agents_below
        if node.parent or len(names[node.span.parent]) == 1 or any(each.span.part for each in node.children)
    }


def _opens_run(node: SpanNode, outer: _Scope | None, above_strays: bool) -> bool:
    span, works = node.span, node.tools_below or node.agents_below
    if span.role == "agent" and (span.named or node.tools_below):
        return True
    if outer is not None:
        # Baggage copies one run's attributes to every span inside it.
        return works and node.identity not in (None, outer.node.identity)
    if node.identity:
        return works or node.rooted or "success" in span.marks
    # Frameworks also call their inner parts agents and chains, so these wait until nothing can enclose them.
    if span.role == "agent" or (span.role == "chain" and works):
        return node.rooted
    return above_strays and node.parent is None and node.rooted


def _same_run(outer: SpanNode, inner: SpanNode) -> bool:
    """For a span that holds only one other: a client and its server, or a workflow of one agent."""
    if outer.identity and inner.identity:
        return outer.identity == inner.identity
    if not (outer.span.named and inner.span.named):
        return True
    return _plain(outer.span.name) == _plain(inner.span.name)


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.casefold())


def _merged(*layers: Json) -> Json:
    """Later layers win, and contexts add up."""
    merged: Json = {}
    for layer in layers:
        context = merged.get("context", {}) | layer.get("context", {})
        merged |= layer | ({"context": context} if context else {})
    return merged


def _costs_round(node: SpanNode) -> list[float | None]:
    """Of the plain spans that hold this run and no other work, the outermost first."""
    costs: list[float | None] = []
    while (parent := node.parent) and parent.span.role == "other" and not parent.identity:
        if len(_workers(parent)) > 1:
            break
        costs.append(parent.span.cost)
        node = parent
    return costs[::-1]


def _workers(node: SpanNode) -> list[SpanNode]:
    """Two are enough to know that there are several."""
    working = (
        child
        for child in node.children
        if child.span.role in ("agent", "tool") or child.tools_below or child.agents_below or child.identity
    )
    return list(islice(working, 2))


def _run_of(trace_id: str, group: list[_Scope]) -> TracedRun | None:
    """The innermost span gives the id and the times, since those round it may come much later."""
    first, last = group[0], group[-1]
    span, spans = last.node.span, [scope.node.span for scope in reversed(group)]
    marks = _merged(
        *(each.defaults for each in spans),
        first.above,
        *(scope.inside for scope in group),
        *(each.marks for each in spans),
    )
    if first.outer is not None:
        # What it shares with the run round it, or with its whole process, does not make it that task.
        shared = _merged(span.defaults, first.outer.node.span.marks)
        for key in ("task", "decision_id"):
            if key in marks and marks[key] == shared.get(key):
                del marks[key]
    names = [each.name for each in spans if each.named] + [call.agent for call in last.calls]
    name = next(filter(None, [*names, *(each.name for each in spans)]), "")
    if not (name or "task" in marks or "decision_id" in marks):
        return None
    task = marks.get("task") or clean_name(name.replace("/", "-")).strip(".") or "agent"
    outcome: Json = {} if "decision_id" in marks else {"task": task}
    failed = any(scope.node.error for scope in group)
    stopped = not failed and any(scope.node.stopped for scope in group)
    steps = steps_of(last.calls, stopped or bool(marks.get("cancelled")))
    outcome |= {
        "id": f"otel-{trace_id}-{span.id}",
        "at": iso(span.start // 1000 / 1e6),
        "path": [step["name"] for step in steps],
        "steps": steps,
        "latency_ms": (span.end // 1000 - span.start // 1000) / 1000,
    }
    stated = [*_costs_round(first.node), *(each.cost for each in reversed(spans))]
    cost = next((each for each in stated if each is not None), last.node.cost)
    if cost is not None:
        outcome["cost"] = round(cost, 12)
    if marks.get("gave_up"):
        outcome["success"] = False
    elif "success" not in marks and not marks.get("cancelled"):
        outcome |= {"cancelled": True} if stopped else {"success": not failed}
    if marks.keys().isdisjoint(TEXT_FIELDS):
        inside = sorted(
            (each for scope in group for each in scope.prompted), key=lambda it: (it.start, it.id)
        )
        outcome |= next((each.prompt for each in (*spans, *inside) if each.prompt), {})
    outcome |= marks
    if outcome.get("success") is False and steps and steps[-1].get("success") is False:
        outcome["failed_step"] = len(steps) - 1
    return TracedRun(
        outcome,
        task,
        [each.id for each in spans],
        span.source,
        presumed=all(
            scope.node.span.role == "chain" and not (scope.node.rooted or scope.node.identity)
            for scope in group
        ),
        resumed=_resumes(last) and marks.keys().isdisjoint(("success", "decision_id")),
        unnamed=marks.keys().isdisjoint(("task", "decision_id"))
        and (name in DEFAULT_NAMES or (name == span.source and not any(names))),
    )


def remarks_on(run: TracedRun) -> list[str]:
    """The `REASONS` to warn of a run that is counted."""
    if run.outcome.get("cancelled"):
        return ["cancelled", *["unnamed"] * run.unnamed]
    return [*["unnamed"] * run.unnamed, *["no-steps"] * (not run.outcome["path"])]


def _resumes(scope: _Scope) -> bool:
    span, first = scope.node.span, min(scope.models, key=lambda model: model.start, default=None)
    if span.asks_model_first and first:
        return any(began_before(call.start, first) for call in scope.calls)
    return min(scope.chains, key=lambda chain: (chain.start, -chain.end, chain.id), default=span).resumes
