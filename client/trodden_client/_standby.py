"""What the server last said of each task, to choose by while it is away."""

import copy
import math
import threading
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from trodden_client._cleaning import Path
from trodden_client._errors import Refused
from trodden_client._request import PathRequest, Suggestion
from trodden_client._tried import failed_steps

TASKS, PER_TASK = 1000, 32

Key = TypeVar("Key")
Value = TypeVar("Value")


def _keep(recent: dict[Key, Value], key: Key, value: Value, limit: int = PER_TASK) -> Value:
    """The latest comes last, and the oldest gives way."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]
    return value


def _bounds(request: PathRequest) -> Hashable:
    return request.done, frozenset(request.avoid), hash(request.candidates)


@dataclass
class _TaskMemory:
    offered: dict[Path, None] = field(default_factory=dict)
    declared: list[Path] = field(default_factory=list)
    # Whether a path's last run in this process worked.
    worked: dict[Path, bool] = field(default_factory=dict)
    refusals: dict[Hashable, Refused] = field(default_factory=dict)
    # Under a lock, the paths that may be given: its own, or none if that was never heard.
    locked_to: list[Path] | None = None
    # The task's setting, and when it was last asked for.
    attempts: tuple[int, float] = (1, -math.inf)


class Standby:
    def __init__(self) -> None:
        self._tasks: dict[str, _TaskMemory] = {}
        self.renew_lock()

    def renew_lock(self) -> None:
        # The collector may end an abandoned run, which reports, while this thread holds the lock.
        self._lock = threading.RLock()

    def _known(self, task: str) -> _TaskMemory:
        return _keep(self._tasks, task, self._tasks.get(task) or _TaskMemory(), TASKS)

    def note_answer(self, request: PathRequest, answer: Suggestion) -> None:
        with self._lock:
            known = self._known(request.task)
            known.refusals.pop(_bounds(request), None)
            known.locked_to = [answer.path] if answer.mode == "locked" else None
            if known.locked_to is None:
                known.refusals = {key: no for key, no in known.refusals.items() if no.type != "locked"}
            for path in (*reversed(answer.fallbacks), answer.path):
                _keep(known.offered, path, None)

    def note_refusal(self, request: PathRequest, refusal: Refused) -> None:
        with self._lock:
            known = self._known(request.task)
            # A copy has no traceback to keep the caller's frames alive.
            _keep(known.refusals, _bounds(request), copy.copy(refusal))
            if refusal.type == "locked":
                known.locked_to = known.locked_to or []

    def note_declaration(self, task: str, paths: Iterable[Path]) -> None:
        with self._lock:
            known = self._known(task)
            known.declared = list(paths)
            known.offered = {path: None for path in known.offered if path in known.declared}

    def note_outcome(self, task: str, path: Path, success: bool) -> None:
        with self._lock:
            _keep(self._known(task).worked, path, success)

    def note_attempts(self, task: str, attempts: int) -> None:
        with self._lock:
            self._known(task).attempts = attempts, time.monotonic()

    def attempts_of(self, task: str) -> tuple[int, float]:
        with self._lock:
            return self._known(task).attempts

    def choose(self, request: PathRequest, cause: str) -> Suggestion | None:
        """Raises what the server is known to have refused."""
        with self._lock:
            known = self._known(request.task)
            if refusal := known.refusals.get(_bounds(request)):
                raise copy.copy(refusal)
            paths = known.locked_to
            if paths is None:
                paths = [*reversed(known.offered), *request.own_paths(), *known.declared]
            elif not any(map(request.allows, paths)):
                detail = f"task: {request.task!r} was last known to be locked, so no other path is given."
                raise Refused(f"{detail} {cause}", "locked", 409)
            # The last to work comes first, then the untried, then the one that failed longest ago.
            merit = {path: age if good else -age for age, (path, good) in enumerate(known.worked.items(), 1)}
            failed = set(failed_steps(request.tried))

            def rank(path: Path) -> tuple[bool, bool, int]:
                goes_round = failed.isdisjoint(path[len(request.done) :])
                return not request.repeats(path), goes_round, merit.get(path, 0)

            path = max(filter(request.allows, paths), key=rank, default=None)
            if path is None:
                return None
            return Suggestion(
                task=request.task,
                path=path,
                why=f"Chosen by the client. {cause}",
                source="remembered" if path in known.offered else "default",
            )
