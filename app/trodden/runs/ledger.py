"""The hash chain of milestones. It starts from the run's id, goal and invariants."""

import hashlib
from collections.abc import Sequence

import orjson

from trodden.domain.fields import Json
from trodden.domain.times import iso
from trodden.runs.state import Brief, GuidedRun
from trodden.runs.working import Working

MILESTONES_IN_CONTEXT = 3


def genesis(brief: Brief) -> str:
    return hashlib.sha256(orjson.dumps([brief.id, brief.goal, brief.invariants])).hexdigest()


def _hash(milestone: Json) -> str:
    parts = (str(milestone.get(field)) for field in ("previous", "number", "at", "summary"))
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def add(run: GuidedRun, summary: str) -> Json:
    """Also clears the working tier."""
    state = run.state
    state.milestones += 1
    milestone = {
        "number": state.milestones,
        "at": iso(state.updated_at),
        "summary": summary,
        "previous": state.head,
    }
    milestone["hash"] = state.head = _hash(milestone)
    state.recent_milestones = [*state.recent_milestones, summary][-MILESTONES_IN_CONTEXT:]
    state.working = Working()
    return milestone


def verify(run: GuidedRun, milestones: Sequence[Json], kept_hash: str | None = None) -> Json:
    fault = _first_fault(run, milestones, kept_hash)
    return {"valid": fault is None, "milestones": len(milestones), "hash": run.state.head, "fault": fault}


def _first_fault(run: GuidedRun, milestones: Sequence[Json], kept_hash: str | None) -> str | None:
    hashes = [genesis(run.brief)]
    for number, milestone in enumerate(milestones, 1):
        if milestone.get("previous") != hashes[-1]:
            before = f"milestone {number - 1}" if number > 1 else "the goal and invariants"
            return f"Milestone {number} does not follow from {before}."
        if milestone.get("hash") != _hash(milestone):
            return f"Milestone {number} does not match its hash."
        hashes.append(milestone["hash"])
    summaries = [milestone["summary"] for milestone in milestones[-MILESTONES_IN_CONTEXT:]]
    if hashes[-1] != run.state.head or summaries != run.state.recent_milestones:
        return "The chain does not end as the run says that it does."
    return None if kept_hash in (None, *hashes) else "The hash that was given is not in the chain."
