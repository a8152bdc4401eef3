"""Which paths one request may be given."""

from typing import NamedTuple

from trodden.domain.errors import Problem
from trodden.recommend.health import too_fragile
from trodden.state.lock_watch import Lock
from trodden.state.task_state import TaskState
from trodden_learners.core.run import Path
from trodden_learners.core.space import PathSpace, fits, listed


class Bounds(NamedTuple):
    done: Path
    # The caller's, and the blocked steps.
    avoid: frozenset[str]
    blocked: frozenset[str]
    candidates: tuple[Path, ...] | None
    # Passed over, unless nothing else is left.
    resting: frozenset[Path] = frozenset()

    def allow(self, path: Path) -> bool:
        return fits(path, self.done, self.avoid) and (self.candidates is None or path in self.candidates)

    def why_not(self, path: Path) -> str:
        rest = path[len(self.done) :]
        if path[: len(self.done)] != self.done:
            return "it does not begin with the `done` steps"
        if blocked := sorted(self.blocked.intersection(rest)):
            return f"its step {blocked[0]!r} is blocked"
        if avoided := sorted(self.avoid.intersection(rest)):
            return f"its step {avoided[0]!r} is in `avoid`"
        return "it is not among the `candidates`"


def refuse_under(lock: Lock, bounds: Bounds) -> Problem:
    cause = bounds.why_not(lock.path)
    return Problem(
        409, "locked", f"task: it is locked to {list(lock.path)}, but {cause}. An admin can release the lock."
    )


def eligible(memory: TaskState, bounds: Bounds) -> PathSpace:
    """May be empty."""
    if bounds.candidates is not None:
        return memory.candidate_space(bounds.candidates).narrow(bounds.done, bounds.avoid)
    space = memory.space.narrow(bounds.done, bounds.avoid)
    if space.menu is None and memory.settings.declared is None and not memory.settings.compose:
        # Searching thousands of paths that were merely seen would mean indexing them again for each new one.
        return memory.large_derived(
            ("promising", bounds.done, bounds.avoid),
            lambda: listed(memory.most_promising([path for path in memory.evidence.paths if path in space])),
        )
    return space


def no_path(memory: TaskState, bounds: Bounds) -> Problem:
    """Why nothing is eligible."""
    whole = memory.space if bounds.candidates is None else memory.candidate_space(bounds.candidates)
    if not whole.size and bounds.candidates is not None:
        return Problem(
            409, "no-path", "candidates: the task's declaration allows none of them. Declare them first."
        )
    if bounds.done and not whole.narrow(bounds.done).size:
        return Problem(
            409, "off-path", "done: no allowed path begins with these steps. Start again without `done`."
        )
    if not whole.size:
        mend = "Declare its paths, send `candidates`, or report a run."
        return Problem(409, "no-path", f"task: {memory.name!r} knows no path yet. {mend}")
    banned = sorted(bounds.avoid.intersection(whole.steps))[:10]
    named = ", ".join(f"{step!r} (blocked)" if step in bounds.blocked else repr(step) for step in banned)
    field, mend = ("task", "Lift the block") if bounds.blocked.issuperset(banned) else ("avoid", "Avoid less")
    return Problem(
        409, "no-path", f"{field}: every allowed path uses one of {named}. {mend}, or declare more paths."
    )


def within_budget(memory: TaskState, space: PathSpace, done: int) -> PathSpace:
    """Without the paths that are confidently over the fragility budget. May be empty."""
    if memory.settings.fragility_budget is None:
        return space

    def narrowed() -> PathSpace:
        paths = (
            space.menu.paths if space.menu is not None else [p for p in memory.evidence.paths if p in space]
        )
        return space.narrow(banned=frozenset(path for path in paths if too_fragile(memory, path, done)))

    return memory.large_derived(("within budget", space, done), narrowed)
