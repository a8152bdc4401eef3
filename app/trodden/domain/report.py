"""From an outcome as sent to the outcome as stored."""

import hashlib
import math
from typing import NamedTuple

import orjson

from trodden.domain.decision import Decision, Signer, unique_bytes
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.outcome import JOB_FIELDS, TEXT_FIELDS, Outcome
from trodden.domain.reading import settled_attempts, verdicts_of
from trodden.domain.scope import EVERY_TASK, TaskScope
from trodden.domain.times import iso, seconds_of

# A caller's clock may run this far ahead before its outcomes are refused. Their time becomes ours.
CLOCK_SKEW_SECONDS = 300
# Carried by a decision, so that its outcome can be told to be from before an erasure.
DECIDED_AT = "decided_at"
_WHOLE = {"path": ". Send all that the run set out to do, not only the steps that ran."}
_LEFT_OUT_WHEN_EMPTY = (
    "steps",
    "done",
    "tried",
    "context",
    "expert",
    "cancelled",
    "gave_up",
    "narrowed",
    "blocked",
    *TEXT_FIELDS,
)


class Report(NamedTuple):
    task: str
    # What the log will hold, `id` included.
    outcome: Json
    # Whether the caller said when it ran, and whether it can be a retry.
    timed: bool
    keyed: bool
    # When its decision was made, if it has one.
    decided_at: float = math.inf

    @property
    def began(self) -> float:
        return min(self.decided_at, seconds_of(self.outcome["at"]))


def resolve(
    sent: Outcome, signer: Signer | None, now: float, imported: bool = False, scope: TaskScope = EVERY_TASK
) -> Report:
    """Without a signer, a decision id is not read."""
    outcome = sent.model_dump(exclude_none=True)
    if sent.task is not None:
        scope.check_write(sent.task)
    # An exported record already has all that its decision said.
    if sent.decision_id is not None and signer is not None and "mode" not in outcome:
        try:
            decision = signer.redeem(sent.decision_id)
            if decision.task not in scope:
                raise scope.refusal("decision_id", "and the decision is another task's")
        except Problem:
            # History may come from a service with another database, and so another signature.
            if not (imported and "task" in outcome and "path" in outcome):
                raise
        else:
            _inherit(outcome, decision)
    # A run that failed may have set out to do more than the steps that ran.
    if "path" not in outcome and sent.steps and (sent.success or sent.gave_up) and not sent.done:
        outcome["path"] = [step.name for step in sent.steps]
    for field in ("task", "path"):
        if field not in outcome:
            raise invalid(
                field, "this field is required, unless `decision_id` is given" + _WHOLE.get(field, "")
            )
    task, decided_at = outcome.pop("task"), outcome.pop(DECIDED_AT, math.inf)
    settle(outcome, now)
    if imported:
        outcome["imported"] = True
    if sent.id is None:
        outcome["id"] = (
            _new_id(now) if sent.decision_id is None else _id_of(sent.decision_id, outcome["path"])
        )
    keyed = sent.id is not None or sent.decision_id is not None
    return Report(task, outcome, sent.at is not None, keyed, decided_at)


def settle(outcome: Json, now: float) -> None:
    """Checks the outcome as a whole, and gives it one spelling."""
    for field in _LEFT_OUT_WHEN_EMPTY:
        if field in outcome and not outcome[field]:
            del outcome[field]
    if "gave_up" in outcome and outcome.setdefault("success", False):
        raise invalid("gave_up", "a run that gave up did not succeed. Leave one of them out.")
    verdicts_of(outcome)
    if "tried" in outcome:
        outcome["tried"] = settled_attempts(outcome["tried"])
    if "at" not in outcome:
        outcome["at"] = iso(now)
    elif (ahead := seconds_of(outcome["at"]) - now) > CLOCK_SKEW_SECONDS:
        raise invalid(
            "at", f"it is in the future; the time here is {iso(now)}. Check its zone, or leave it out."
        )
    elif ahead > 0:
        outcome["claimed_at"], outcome["at"] = outcome["at"], iso(now)


def _inherit(outcome: Json, decision: Decision) -> None:
    if outcome.setdefault("task", decision.task) != decision.task:
        raise invalid("task", f"the decision was made for {decision.task!r}. Leave `task` out.")
    done = decision.path[: decision.done]
    outcome.setdefault("context", decision.context)
    if decision.user is not None:
        outcome.setdefault("user", decision.user)
    # Ids of earlier releases do not say when, and are older than any erasure.
    for field, value in ({DECIDED_AT: 0.0} | decision.carried).items():
        outcome.setdefault(field, value)
    outcome["learner"], outcome["mode"] = decision.learner, decision.mode
    if "done" not in outcome and outcome.get("path", done)[: len(done)] != done:
        raise invalid(
            "path",
            f"it does not begin with the decision's `done`, {done}. For a fresh start, send `done` as [].",
        )
    same_place = bool(outcome.get("tried")) == ("tried" in decision.carried)
    as_decided = outcome.setdefault("done", done) == done and same_place
    if outcome.setdefault("path", decision.path) != decision.path:
        outcome["recommended"] = decision.path
    elif as_decided:
        outcome["probability"], outcome["narrowed"] = decision.probability, decision.narrowed


def _new_id(now: float) -> str:
    # Rising ids keep the index's writes together.
    return f"{int(now * 1000):012x}{unique_bytes(10).hex()}"


def _id_of(decision_id: str, path: list[str]) -> str:
    return hashlib.blake2b(orjson.dumps([decision_id, path]), digest_size=16).hexdigest()


def is_retry(report: Report, stored: Json) -> bool:
    """Whether the report says what the stored outcome says. What the service added is not compared."""

    ignored = {"imported", "claimed_at", "blocked", "text"}
    for fields in (("gave_up",), ("latency_ms",), JOB_FIELDS, TEXT_FIELDS):
        if "imported" in stored and "imported" in report.outcome and stored.keys().isdisjoint(fields):
            # An earlier version may have imported this row, and left those columns out.
            ignored.update(fields)

    encoders = {each.get("text_features", {}).get("encoder") for each in (stored, report.outcome)} - {None}

    def content(outcome: Json) -> Json:
        said = {key: value for key, value in outcome.items() if key not in ignored}
        if isinstance(failed := said.get("failed_step"), int):
            # By name or by position, it is the same step.
            name = said["path"][failed]
            said["failed_step"] = name if said["path"].count(name) == 1 else failed
        if len(encoders) > 1 and "text_features" in said:
            # The server's encoder has changed since the first report.
            said["text_features"] = said["text_features"].get("length")
        return said | {"at": None}

    def times(outcome: Json) -> set[str]:
        return {outcome["at"], outcome.get("claimed_at") or outcome["at"]}

    same_time = not report.timed or not times(report.outcome).isdisjoint(times(stored))
    return same_time and content(report.outcome) == content(stored)
