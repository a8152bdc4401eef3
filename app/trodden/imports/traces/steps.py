"""From a run's tool calls to the steps of its path."""

from dataclasses import dataclass

from trodden.domain.fields import Json
from trodden.imports.traces.roles import clean_name
from trodden.imports.traces.spans import Span
from trodden.imports.traces.tree import ROUNDING_NANOSECONDS, SpanNode

SIDE_BY_SIDE = "+"


@dataclass(slots=True)
class ToolCall:
    """A tool, or another agent, that a run called."""

    name: str
    start: int
    end: int
    # None where it was interrupted.
    success: bool | None
    error: str
    cost: float | None
    agent: str
    paused: bool

    @staticmethod
    def of(node: SpanNode) -> "ToolCall":
        span = node.span
        name = span.name or span.marks.get("task") or "run"
        success = span.marks.get("success", None if node.stopped else not node.error)
        return ToolCall(
            name, span.start, span.end, success, node.error, node.cost, span.agent, span.ending == "paused"
        )

    def absorb(self, inner: Span) -> None:
        """An MCP tool can fail without raising, and then only the server's span of the call says so."""
        # A client may put the server's name before the tool's.
        if inner.error and self.success and self.name.endswith(inner.name):
            self.success, self.error = False, inner.error


def steps_of(calls: list[ToolCall], stopped: bool) -> list[Json]:
    """In a run that went on, a call that was held for approval has not run, and one cut short timed out."""
    calls = [call for call in calls if stopped or not (call.paused and call.success is None)]
    groups: list[list[ToolCall]] = []
    end = 0
    for call in sorted(calls, key=lambda call: (call.start, call.end)):
        overlap = min(end, call.end) - call.start
        if overlap > min(ROUNDING_NANOSECONDS, (call.end - call.start) // 2):
            groups[-1].append(call)
            end = max(end, call.end)
        else:
            groups.append([call])
            end = call.end
    return [_step(group, stopped) for group in groups]


def _step(calls: list[ToolCall], stopped: bool) -> Json:
    step: Json = {
        "name": clean_name(SIDE_BY_SIDE.join(sorted({call.name for call in calls}))),
        # From microseconds, which is all that Jaeger keeps, so that every format gives the same figure.
        "latency_ms": (max(call.end for call in calls) // 1000 - calls[0].start // 1000) / 1000,
    }
    if failed := [call for call in calls if call.success is False]:
        step |= {"success": False} | ({"error": failed[0].error} if failed[0].error else {})
    elif all(call.success for call in calls):
        step["success"] = True
    elif not stopped:
        # Or it lost a race with a call beside it.
        step |= (
            {"success": True}
            if any(call.success for call in calls)
            else {"success": False, "error": "cancelled"}
        )
    if costs := [call.cost for call in calls if call.cost is not None]:
        step["cost"] = round(sum(costs), 12)
    return step
