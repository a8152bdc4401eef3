"""Finding a path that the caller's tools can run, and a way round a step that failed."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from trodden_client._attempt import PathAttempt
from trodden_client._core import Core
from trodden_client._errors import Refused, TroddenError, Unavailable
from trodden_client._request import PathRequest

ATTEMPTS = 3
# How often a path is asked for again because it names a tool that the caller lacks.
ASKS = 20


@dataclass(frozen=True)
class PathFinder:
    core: Core
    tools: Collection[str]
    attempts: int
    backtrack: bool

    def __post_init__(self) -> None:
        if self.attempts < 1:
            raise ValueError("attempts should be at least 1")

    def check(self, request: PathRequest) -> None:
        named = {step for path in request.own_paths() for step in path}
        if lacking := sorted(named.difference(self.tools, request.avoid)):
            raise ValueError(f"No tool is given for {lacking}, which `candidates` or `default` names.")

    def start(self, request: PathRequest) -> PathAttempt:
        for _ in range(ASKS):
            suggestion = self.core.suggest(request)
            lacking = sorted(set(suggestion.path).difference(self.tools))
            if not lacking:
                return PathAttempt(request, suggestion.path, suggestion.decision_id)
            self.core.warnings.warn(
                "Trodden suggested %s, for which no tool is given. It is avoided.", lacking
            )
            request = replace(request, avoid=(*request.avoid, *lacking))
        raise TroddenError(f"The paths of {request.task!r} keep naming tools that are not given: {lacking}.")

    def go_round(self, failed: PathAttempt, made: int) -> PathAttempt:
        """The next attempt, keeping as many finished steps as any path can. Raises if there is none."""
        if made >= self.attempts:
            raise TroddenError(f"`attempts` is {self.attempts}.")
        *done, culprit = failed.taken
        request = replace(failed.request, done=tuple(done), avoid=(*failed.request.avoid, culprit))
        while True:
            try:
                return self.start(request)
            except (Refused, Unavailable) as error:
                dead_end = not isinstance(error, Refused) or error.type in (
                    "no-path",
                    "off-path",
                    "unknown-task",
                )
                if not (dead_end and self.backtrack and request.done):
                    raise
            request = replace(request, done=request.done[:-1])


def giving_up(failed: PathAttempt, cause: TroddenError) -> str:
    """A note for the tool's own exception."""
    return (
        f"Trodden tried no other path for {failed.request.task!r} after {failed.taken[-1]!r} failed: {cause}"
    )
