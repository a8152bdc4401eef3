"""Finding a path that the caller's tools can run, and a way round a step that failed."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from trodden_client._attempt import Attempt
from trodden_client._core import Core
from trodden_client._errors import Refused, TroddenError, Unavailable
from trodden_client._question import Question

ATTEMPTS = 3
# How often a path is asked for again because it names a tool that the caller lacks.
ASKS = 20


@dataclass(frozen=True)
class Router:
    core: Core
    tools: Collection[str]
    attempts: int
    backtrack: bool

    def __post_init__(self) -> None:
        if self.attempts < 1:
            raise ValueError("attempts should be at least 1")

    def check(self, question: Question) -> None:
        named = {step for path in question.own_paths() for step in path}
        if lacking := sorted(named.difference(self.tools, question.avoid)):
            raise ValueError(f"No tool is given for {lacking}, which `candidates` or `default` names.")

    def start(self, question: Question) -> Attempt:
        for _ in range(ASKS):
            suggestion = self.core.suggest(question)
            lacking = sorted(set(suggestion.path).difference(self.tools))
            if not lacking:
                return Attempt(question, suggestion.path, suggestion.decision_id)
            self.core.warnings.warn(
                "Trodden suggested %s, for which no tool is given. It is avoided.", lacking
            )
            question = replace(question, avoid=(*question.avoid, *lacking))
        raise TroddenError(f"The paths of {question.task!r} keep naming tools that are not given: {lacking}.")

    def go_round(self, failed: Attempt, made: int) -> Attempt:
        """The next attempt, keeping as many finished steps as any path can. Raises if there is none."""
        if made >= self.attempts:
            raise TroddenError(f"`attempts` is {self.attempts}.")
        *done, culprit = failed.taken
        question = replace(failed.question, done=tuple(done), avoid=(*failed.question.avoid, culprit))
        while True:
            try:
                return self.start(question)
            except (Refused, Unavailable) as error:
                dead_end = not isinstance(error, Refused) or error.type in (
                    "no-path",
                    "off-path",
                    "unknown-task",
                )
                if not (dead_end and self.backtrack and question.done):
                    raise
            question = replace(question, done=question.done[:-1])


def giving_up(failed: Attempt, cause: TroddenError) -> str:
    """A note for the tool's own exception."""
    return (
        f"Trodden tried no other path for {failed.question.task!r} after {failed.taken[-1]!r} failed: {cause}"
    )
