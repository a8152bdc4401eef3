"""Locks, pins and blocks: what an admin asks for, and a lock as it is held."""

import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from trodden.domain.fields import Json, Reason, Schema, Steps, Time
from trodden.domain.scope import Patterns
from trodden.domain.times import seconds_of
from trodden_learners.core.run import Path
from trodden_learners.policy.k_factor import band


def _check_future(text: str) -> str:
    if seconds_of(text) <= time.time():
        raise ValueError("it has already passed. Give a later time, or no expiry.")
    return text


Expiry = Annotated[Time, AfterValidator(_check_future)]


class LockRequest(Schema):
    path: Steps
    k: float = Field(1.0, gt=0, le=1, description="The path's share of recommendations: 1 locks, less pins.")
    reason: Reason | None = None
    expires_at: Expiry | None = None


class BlockRequest(Schema):
    tasks: Patterns | None = Field(None, description="Where it holds; by default, in all the key's tasks.")
    reason: Reason | None = None
    expires_at: Expiry | None = None


class Release(Schema):
    reason: Reason | None = None


@dataclass(frozen=True)
class Lock:
    path: Path
    k: float
    expires_at: float | None
    # As stored and shown: path, k, reason, expires_at, actor, at.
    stored: Json

    @classmethod
    def of(cls, stored: Json) -> "Lock":
        expires_at = stored["expires_at"] and seconds_of(stored["expires_at"])
        return cls(tuple(stored["path"]), stored["k"], expires_at, stored)

    @property
    def mode(self) -> str:
        return "locked" if self.k == 1 else "pinned"

    def holds(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


def band_under(lock: Lock | None, path: Path, k: float, task_runs: int) -> str:
    return lock.mode if lock is not None and lock.path == path else band(k, task_runs)


def show_lock(task: str, lock: Lock, degraded: bool) -> Json:
    return {"task": task, **lock.stored, "mode": lock.mode, "degraded": degraded}
