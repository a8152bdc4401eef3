"""One attempt at a path, and the outcome that it amounts to."""

import time
import uuid
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self

from trodden_client import _cleaning as cleaning
from trodden_client._cleaning import Path
from trodden_client._errors import describe, is_failure
from trodden_client._request import Json, PathRequest
from trodden_client._tried import FailedAttempt, as_sent


@dataclass
class Step:
    """Times a `with` block, and notes what it raises. Set `cost` where it is known."""

    name: str
    # None until it ends, and where it was stopped.
    success: bool | None = None
    latency_ms: float | None = None
    cost: float | None = None
    error: str | None = None

    def fail(self, error: str | BaseException = "") -> None:
        """For a tool that tells of its failure without raising."""
        self.success = False
        self.error = cleaning.error_text(describe(error) if isinstance(error, BaseException) else str(error))

    def as_sent(self) -> Json:
        return {name: getattr(self, name) for name in Step.__match_args__}

    def __enter__(self) -> Self:
        self._began = time.perf_counter()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.latency_ms = round(1000 * (time.perf_counter() - self._began), 3)
        if error is None:
            self.success = self.success is not False
        elif is_failure(error):
            self.fail(error)


@dataclass
class PathAttempt:
    request: PathRequest
    path: Path
    decision_id: str | None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    steps: list[Step] = field(default_factory=list)

    @property
    def taken(self) -> Path:
        """The steps carried over, then those begun."""
        return (*self.request.done, *(step.name for step in self.steps))

    @property
    def upcoming(self) -> str | None:
        return next(iter(self.path[len(self.taken) :]), None)

    def begin(self, name: str) -> Step:
        step = Step(cleaning.nfc(name))
        self.steps.append(step)
        return step

    def outcome(
        self, error: BaseException | None = None, success: bool | None = None, cancelled: bool = False
    ) -> Json:
        """`error` is what ended the attempt, and `success` the caller's own verdict."""
        cancelled = cancelled or (error is not None and not is_failure(error))
        if not cancelled:
            self._settle_stopped_steps(error)
        last_failed = bool(self.steps) and self.steps[-1].success is False
        success = error is None and (not last_failed if success is None else bool(success))
        taken, request = self.taken, self.request
        # A run that ended well before its path did has shown only that the shorter path works.
        as_planned = taken == self.path[: len(taken)] and (cancelled or not success or not self.steps)
        return {
            "id": self.id,
            "task": request.task,
            "decision_id": self.decision_id,
            "path": self.path if as_planned else taken,
            "done": request.done,
            "tried": as_sent(request.tried) or None,
            "job": request.job,
            "context": request.context,
            "user": request.user,
            # A decision id has their features already.
            "text": None if self.decision_id else request.text,
            "embedding": None if self.decision_id else request.embedding,
            # From the path's start, since steps that repeat `done` could otherwise be read as those.
            "steps": [{"name": name} for name in request.done if self.steps] + self.step_reports(),
            "success": None if cancelled else success,
            "cancelled": cancelled,
            "failed_step": len(taken) - 1 if last_failed and not (success or cancelled) else None,
        }

    def as_tried(self) -> FailedAttempt:
        """Once its last step has failed."""
        return FailedAttempt(self.path, len(self.taken) - 1, self.steps[-1].error)

    def step_reports(self) -> list[Json]:
        return [step.as_sent() for step in self.steps]

    def _settle_stopped_steps(self, error: BaseException | None) -> None:
        """A step was stopped and the run was not: by a timeout round it, or as a step beside it failed."""
        if error is not None and not isinstance(error, TimeoutError):
            culprit = cleaning.error_text(describe(error))
            if any(step.error == culprit for step in self.steps):
                self.steps = [step for step in self.steps if step.success is not None]
        for step in self.steps:
            if step.success is None:
                step.fail(error or "It was stopped before it ended.")
