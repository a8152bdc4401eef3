"""A set of tasks, given by patterns of their names: those that a key reaches, or that a block holds in."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from pydantic import Field

from trodden.domain import limits
from trodden.domain.errors import Problem
from trodden.domain.fields import TaskName

Patterns = Annotated[
    list[TaskName],
    Field(min_length=1, max_length=limits.PATTERNS, description="Names of tasks, in which `*` is any text."),
]


@dataclass(frozen=True, order=True)
class TaskScope:
    # Sorted, so that equal lists make equal scopes.
    patterns: tuple[str, ...]

    @staticmethod
    def of(patterns: Iterable[str] | None) -> "TaskScope":
        ordered = ("*",) if patterns is None else tuple(sorted(set(patterns)))
        return EVERY_TASK if any(not pattern.strip("*") for pattern in ordered) else TaskScope(ordered)

    @cached_property
    def is_everything(self) -> bool:
        return self.patterns == ("*",)

    @property
    def shown(self) -> list[str] | None:
        return None if self.is_everything else list(self.patterns)

    def __str__(self) -> str:
        return "every task" if self.is_everything else ", ".join(self.patterns)

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        return re.compile("|".join(fnmatch.translate(as_glob(pattern)) for pattern in self.patterns))

    def __contains__(self, task: str) -> bool:
        return self.is_everything or self._expression.match(task) is not None

    def includes(self, other: "TaskScope") -> bool:
        # Read as a name, the other's `*` can be matched only by one of ours.
        return all(pattern in self for pattern in other.patterns)

    def seen_by(self, viewer: "TaskScope") -> "TaskScope | None":
        """Without the patterns that match none of the viewer's tasks. None if they share no task."""
        shared = [ours for ours in self.patterns if any(_meet(ours, theirs) for theirs in viewer.patterns)]
        return TaskScope.of(shared) if shared else None

    def check_read(self, task: str) -> None:
        """The answer is the same whether or not the task is there."""
        if task not in self:
            raise Problem(404, "unknown-task", f"task: this key covers only {self}, and has no {task!r}.")

    def check_write(self, task: str) -> None:
        if task not in self:
            raise self.refusal("task", f"not {task!r}")

    def check_grant(self, other: "TaskScope") -> None:
        if not self.includes(other):
            raise self.refusal("tasks", "so give patterns within that")

    def refusal(self, field: str, cause: str) -> Problem:
        return Problem(403, "forbidden", f"{field}: this key covers only {self}, {cause}.")


EVERY_TASK = TaskScope(("*",))
# No name holds a slash.
NO_TASK = TaskScope(("/",))


def as_glob(pattern: str) -> str:
    """For fnmatch and SQLite, to which `?` and `[` are special too."""
    return re.sub(r"[?\[]", r"[\g<0>]", pattern)


def _meet(one: str, other: str) -> bool:
    """Whether some name matches both."""
    if "*" not in one or "*" not in other:
        return one in TaskScope((other,)) or other in TaskScope((one,))
    # Whatever each wants in the middle, a long enough name has room for.
    (head, *_, tail), (other_head, *_, other_tail) = one.split("*"), other.split("*")
    return (head.startswith(other_head) or other_head.startswith(head)) and (
        tail.endswith(other_tail) or other_tail.endswith(tail)
    )
