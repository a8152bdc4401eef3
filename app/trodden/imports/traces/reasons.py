"""What can become of spans and of the runs in them, and what to do about it."""

from typing import Literal, NamedTuple

# The most characters of a subject.
SUBJECT = 100
# The field of a source that it goes to.
Effect = Literal["spans", "runs", "left_out", "warnings"]
Unit = Literal["spans", "runs", "requests"]


class Reason(NamedTuple):
    effect: Effect
    unit: Unit
    # "{}" stands for its subject: the name of a task, a model, an attribute or an instrumentation.
    advice: str


class Remark(NamedTuple):
    """On one span. Only the sender gets its text."""

    text: str
    reason: str
    subject: str


REASONS = {
    "received": Reason("spans", "spans", ""),
    "counted": Reason("runs", "runs", ""),
    "too-large": Reason("left_out", "requests", "Over a limit. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."),
    "unreadable": Reason(
        "left_out", "requests", "Not OTLP over HTTP, in protobuf or JSON, plain or with gzip."
    ),
    "bad-span": Reason("left_out", "spans", "Rejected: {}."),
    "trace-full": Reason("left_out", "spans", "Their trace has too many spans. Start one for each run."),
    "no-run": Reason(
        "left_out", "spans", "Made by {}, in traces with no agent's span. Set trodden.task on the run's."
    ),
    "no-agent": Reason(
        "left_out",
        "spans",
        "Their agent's span has not come: it is still running, crashed or was filtered out.",
    ),
    "resumed": Reason(
        "left_out", "runs", "They take up a paused run, whose earlier steps are in another trace."
    ),
    "reported": Reason(
        "left_out", "runs", "They were also reported, or sent before, and that outcome stands."
    ),
    "other-task": Reason("left_out", "runs", "The key that sent them does not cover their task, {}."),
    "invalid": Reason("left_out", "runs", "They make no valid outcome. The server's log names each."),
    "cancelled": Reason("warnings", "runs", "They paused or were cancelled, so they teach nothing."),
    "unnamed": Reason(
        "warnings",
        "runs",
        "They have no name, so all such runs share a task. Name the agent, or set trodden.task.",
    ),
    "no-steps": Reason("warnings", "runs", "They show no tool call. If tools ran, their spans are missing."),
    "maybe-reported": Reason(
        "warnings",
        "runs",
        "The same path was reported meanwhile, so they may count twice. Set trodden.decision_id.",
    ),
    "no-price": Reason("warnings", "spans", "The model {} has no price. Give it one in TRODDEN_PRICES."),
    "ignored": Reason("warnings", "spans", "The attribute {} was ignored: its name or its value is wrong."),
}
