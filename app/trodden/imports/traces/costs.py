"""What each span of a trace cost, with all that is inside it. A model call counts once."""

import math
from collections import defaultdict, deque

from trodden.imports.traces.prices import ModelCall
from trodden.imports.traces.tree import SpanNode

# Bounds the search for a second span of a call, among calls with the same token counts.
CALLS_COMPARED = 20


def add_costs(nodes: list[SpanNode]) -> None:
    """`nodes` has parents before their children."""
    calls = _innermost_calls(nodes)
    repeats = _repeats(calls)
    # Costs that attributes state, and those from tokens, where one unknown price makes the sum NaN.
    stated: dict[SpanNode, float] = {}
    priced: dict[SpanNode, float] = {}
    for node in reversed(nodes):
        span = node.span
        if node in repeats:
            continue
        if span.cost is not None:
            stated[node] = span.cost
            priced.pop(node, None)
        # A framework's span round a call may know the model, where the SDK's knows only a deployment's name.
        elif span.call and (node in calls or (span.role == "other" and math.isnan(priced.get(node, 0)))):
            priced[node] = math.nan if span.call.cost is None else span.call.cost
        known = [sums[node] for sums in (stated, priced) if not math.isnan(sums.get(node, math.nan))]
        node.cost = sum(known) if known else None
        for sums in (stated, priced):
            if node.parent and node in sums:
                sums[node.parent] = sums.get(node.parent, 0.0) + sums[node]


def _innermost_calls(nodes: list[SpanNode]) -> dict[SpanNode, ModelCall]:
    """Agents and frameworks repeat, or add up, the usage of the spans inside theirs."""
    calls: dict[SpanNode, ModelCall] = {}
    above_calls: set[SpanNode | None] = set()
    for node in reversed(nodes):
        if node.span.call and node not in above_calls:
            calls[node] = node.span.call
        if node.span.call or node in above_calls:
            above_calls.add(node.parent)
    return calls


def _repeats(calls: dict[SpanNode, ModelCall]) -> set[SpanNode]:
    """Two tracers of one call may put their spans side by side. The one that knows less is the repeat."""
    repeats: set[SpanNode] = set()
    unpaired = defaultdict[tuple[int, int], deque[SpanNode]](lambda: deque(maxlen=CALLS_COMPARED))
    for node in sorted(calls, key=lambda node: (node.span.start, node.span.id)):
        call = calls[node]
        alike = unpaired[call.input_tokens, call.output_tokens]
        running = (other for other in alike if other.span.end > node.span.start)
        if twin := next((other for other in running if _one_call(call, calls[other])), None):
            pair = sorted((node, twin), key=lambda it: (it.span.cost is not None, calls[it].cost is not None))
            repeats.add(pair[0])
            alike.remove(twin)
            if call.response and call.response == calls[twin].response:
                alike.append(pair[1])
        else:
            alike.append(node)
    return repeats


def _one_call(first: ModelCall, second: ModelCall) -> bool:
    """For spans that overlap and count the same tokens, as calls made side by side also may."""
    if first.response and second.response:
        return first.response == second.response
    return first.openinference != second.openinference
