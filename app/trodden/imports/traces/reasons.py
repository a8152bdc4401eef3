"""What can become of spans and of the runs in them, and what to do about it."""

from typing import Literal, NamedTuple

Effect = Literal["received", "counted", "left_out", "warning"]


class Reason(NamedTuple):
    effect: Effect
    unit: Literal["spans", "runs", "requests"]
    # "{}" stands for its subject: the name of a model, an attribute or an instrumentation.
    advice: str


REASONS = {
    "received": Reason("received", "spans", ""),
    "counted": Reason("counted", "runs", ""),
    "too-large": Reason("left_out", "requests", "Over a limit. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."),
    "unreadable": Reason(
        "left_out", "requests", "Not OTLP over HTTP, in protobuf or JSON, plain or with gzip."
    ),
    "bad-span": Reason("left_out", "spans", "Rejected: {}."),
    "trace-full": Reason("left_out", "spans", "Their trace has too many spans. Start one for each run."),
    "no-run": Reason(
        "left_out", "spans", "Nothing from {} in their trace is an agent's span. Set trodden.task on one."
    ),
    "no-agent": Reason(
        "left_out",
        "spans",
        "Their agent's span has not come: it is still running, crashed or was filtered out.",
    ),
    "resumed": Reason(
        "left_out", "runs", "They take up a paused run, whose earlier steps are in another trace."
    ),
    "reported": Reason("left_out", "runs", "They were also reported, and the report stands."),
    "invalid": Reason("left_out", "runs", "They make no valid outcome. The server's log names each."),
    "cancelled": Reason("warning", "runs", "They paused or were cancelled, so they teach nothing."),
    "unnamed": Reason(
        "warning",
        "runs",
        "They have no name, so all such runs share a task. Name the agent, or set trodden.task.",
    ),
    "no-steps": Reason("warning", "runs", "They show no tool call. If tools ran, their spans are missing."),
    "maybe-reported": Reason(
        "warning",
        "runs",
        "The same path was reported meanwhile, so they may count twice. Set trodden.decision_id.",
    ),
    "no-price": Reason("warning", "spans", "The model {} has no price. Give it one in TRODDEN_PRICES."),
    "ignored": Reason("warning", "spans", "The attribute {} was ignored: its name or its value is wrong."),
}
