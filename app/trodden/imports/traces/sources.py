"""What each service sent in the last week, and what became of it."""

import time

from pydantic import BaseModel, Field

from trodden.domain.fields import Json
from trodden.domain.scope import TaskScope
from trodden.domain.times import iso
from trodden.imports.traces.reasons import REASONS, Unit
from trodden.storage import tallies
from trodden.storage.database import Database

LINES_SHOWN = 50


class CountedRuns(BaseModel):
    task: str | None
    runs: int


class Finding(BaseModel):
    reason: str = Field(
        description=f"For programs: {', '.join(name for name in REASONS if REASONS[name].advice)}."
    )
    amount: int
    unit: Unit
    task: str | None = Field(description="Null where it is not known.")
    why: str = Field(description="The cause and the mend, for people.")


class TraceSource(BaseModel):
    source: str | None = Field(description="Its `service.name`; null without one, or for an unread request.")
    last_at: str
    spans: int = Field(description="How many were received.")
    runs: int = Field(description="How many were counted.")
    tasks: list[CountedRuns] = Field(description=f"The {LINES_SHOWN} with most runs.")
    left_out: list[Finding]
    warnings: list[Finding] = Field(description="Of what was counted all the same.")


async def trace_sources(database: Database, scope: TaskScope) -> list[Json]:
    """In order of name."""
    sources: dict[str, Json] = {}
    lines = await database.read(tallies.totals, scope, time.time())
    for line, amount, last_at in sorted(lines, key=lambda each: (-each[1], each[0])):
        # A later release may know more reasons.
        if (reason := REASONS.get(line.reason)) is None:
            continue
        blank: Json = {"last_at": 0, "spans": 0, "runs": 0, "tasks": [], "left_out": [], "warnings": []}
        source = sources.setdefault(line.source, {"source": line.source or None} | blank)
        source["last_at"] = max(source["last_at"], last_at)
        if reason.effect in ("spans", "runs"):
            source[reason.effect] += amount
        if reason.effect == "runs":
            source["tasks"].append({"task": line.task or None, "runs": amount})
        elif reason.effect != "spans":
            why = reason.advice.format(line.subject or "(unnamed)")
            finding = {"reason": line.reason, "amount": amount, "unit": reason.unit}
            source[reason.effect].append(finding | {"task": line.task or None, "why": why})
    return [
        source
        | {"last_at": iso(source["last_at"])}
        | {field: source[field][:LINES_SHOWN] for field in ("tasks", "left_out", "warnings")}
        for _, source in sorted(sources.items())
    ]
