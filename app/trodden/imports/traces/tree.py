"""A trace's spans as a tree, however many of them are missing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from trodden.imports.traces.spans import Span

# Bounds the search for a fragment's place in a trace with thousands of both.
MAX_AGENTS_SEARCHED = 200
# Some SDKs round start times to the millisecond, so calls made in turn can seem to overlap by that much.
ROUNDING_NANOSECONDS = 1_000_000


@dataclass(slots=True, eq=False)
class SpanNode:
    span: Span
    parent: "SpanNode | None" = None
    children: "list[SpanNode]" = field(default_factory=list)
    # Nothing above it is still to come from its own process.
    rooted: bool = False
    tools_below: bool = False
    agents_below: bool = False
    # It is, or it holds, an agent, a tool or a model call.
    works: bool = False
    # How it ended, as it and the spans below it tell: by an error, or else by a pause or a cancel.
    error: str = ""
    stopped: bool = False
    # With all that is below; see `add_costs`.
    cost: float | None = None

    @property
    def identity(self) -> tuple[str | None, str | None] | None:
        """What its `trodden.*` attributes say that it is a run of."""
        said = self.span.marks.get("task"), self.span.marks.get("decision_id")
        return said if any(said) else None


def build_tree(spans: Iterable[Span]) -> list[SpanNode]:
    """Parents before their children. Spans that are their own ancestors are left out."""
    nodes = {
        span.id: SpanNode(span) for span in sorted(spans, key=lambda span: (span.start, span.end, span.id))
    }
    tops = []
    for node in nodes.values():
        if (parent := nodes.get(node.span.parent)) is None:
            tops.append(node)
        else:
            _attach(node, parent)
    if len(tops) > 1:
        _attach_orphans(tops)
    ordered = _downwards([top for top in tops if top.parent is None])
    for node in ordered:
        node.rooted = node.span.entry or (node.parent.rooted if node.parent else not node.span.parent)
    # Where no call has token counts, content may be switched off, and then no call shows its answer.
    shows_answers = any(node.span.call for node in ordered)
    for node in reversed(ordered):
        _find_ending(node, shows_answers)
        if parent := node.parent:
            parent.tools_below |= node.tools_below or node.span.role == "tool"
            parent.agents_below |= node.agents_below or node.span.role == "agent"
    return ordered


def _find_ending(node: SpanNode, shows_answers: bool) -> None:
    span, parts = node.span, [child for child in node.children if child.works]
    node.works = bool(parts) or span.model or span.role != "other"
    node.error, stopped = span.error, span.ending in ("paused", "cancelled", "unfinished")
    if parts and span.role != "tool":
        last = max(parts, key=lambda part: (part.span.end, part.span.start, part.span.id))
        if span.ending in ("silent", "unfinished", "unanswered"):
            node.error = last.error
        stopped = stopped or last.stopped or _left_waiting(parts, shows_answers)
    node.stopped = stopped and not node.error


def _left_waiting(parts: list[SpanNode], shows_answers: bool) -> bool:
    """Whether one of them paused or got no answer, and the run did not go on from there."""
    last_model = max((part.span.start for part in parts if part.span.model), default=0)
    last_tool = max((part.span.start for part in parts if part.span.role == "tool"), default=0)
    for part in parts:
        span = part.span
        if span.ending == "paused" or (span.ending == "unanswered" and shows_answers):
            if span.model:
                waits = span.start == last_model and began_before(last_tool, span) and not part.tools_below
            else:
                # A node that pauses stops its graph, whatever runs beside it.
                waits = span.role != "tool" or span.start > last_model
            if waits:
                return True
    return False


def began_before(start: int, model: Span) -> bool:
    """Of two equal starts the model call's is the later, unless it took no time."""
    return start < model.start or (start == model.start and model.end - start > 2 * ROUNDING_NANOSECONDS)


def _attach(node: SpanNode, parent: SpanNode) -> None:
    node.parent = parent
    parent.children.append(node)


def _downwards(tops: list[SpanNode]) -> list[SpanNode]:
    ordered = list(tops)
    for node in ordered:
        ordered.extend(node.children)
    return ordered


def _attach_orphans(tops: list[SpanNode]) -> None:
    """Spans get sampled or filtered out. What hung from one goes to the briefest agent running meanwhile."""
    agents = [
        (node, top)
        for top in tops
        for node in _downwards([top])
        if node.span.role == "agent" or (node.identity and node.span.role != "tool" and node.children)
    ]
    agents.sort(key=lambda pair: pair[0].span.end - pair[0].span.start)
    del agents[:-MAX_AGENTS_SEARCHED]
    placed_in: dict[SpanNode, SpanNode] = {}
    for top in tops:
        lost = top.span
        for agent, agents_top in agents if lost.parent else ():
            # With the same parent missing they are siblings, which only ran at the same time.
            if agents_top.span.parent == lost.parent or not agent.span.start <= lost.start <= agent.span.end:
                continue
            outermost = agents_top
            while outermost in placed_in:
                outermost = placed_in[outermost]
            if (
                outermost is not top
                and lost.end <= agent.span.end + (agent.span.end - agent.span.start) // 100
            ):
                _attach(top, agent)
                placed_in[top] = outermost
                break
