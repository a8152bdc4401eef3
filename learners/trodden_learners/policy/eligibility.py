"""Which paths a task allows, and which of them one request may be given."""

import heapq
from typing import NamedTuple, Protocol

from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.memo import Memo
from trodden_learners.core.run import Path
from trodden_learners.core.space import MAX_MENU, PathSpace, fits, listed
from trodden_learners.models.track_record import TrackRecord

# One or two failures happen to the best of paths, and a path that is left out cannot clear its name.
FAILURES_TO_CONDEMN = 3
# For the same reason, a degradation counts against the budget only for this many of the task's runs.
DEGRADED_FOR_RUNS = 120
# The budget is checked after every run, so a short stretch must be further over it than usual.
DEGRADED_Z = 3.0


class Rules(Protocol):
    """A task's settings, as far as they bear on a decision."""

    @property
    def declared(self) -> PathSpace | None: ...

    compose: bool
    learning_weight: float
    fragility_budget: float | None


class Constraints(NamedTuple):
    done: Path = ()
    # The caller's, and the blocked steps.
    avoid: frozenset[str] = frozenset()
    blocked: frozenset[str] = frozenset()
    candidates: tuple[Path, ...] | None = None
    # Paths whose runs teach nothing. They are seldom offered, unless nothing else is left.
    suppressed: frozenset[Path] = frozenset()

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


class NoPath(ValueError):
    """Nothing may be recommended. `kind` is for programs, and the message names the cause and the mend."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class Eligibility:
    """For one set of rules. It keeps its spaces, since learners cache by them."""

    def __init__(self, record: TrackRecord, rules: Rules, task: str = "") -> None:
        self.record, self.rules, self._task = record, rules, task
        self._seen, self._candidates = Memo(1), Memo(4)

    @property
    def space(self) -> PathSpace:
        """The paths declared, or else the most promising of those seen."""
        if (declared := self.rules.declared) is not None:
            return declared
        build = PathSpace.composed if self.rules.compose else listed
        return self._seen(
            self.record.evidence.paths_version,
            lambda: build([path for path in self.record.promising if self._was_seen(path)]),
        )

    @property
    def _takes_any_seen(self) -> bool:
        return self.rules.declared is None and not self.rules.compose

    def _was_seen(self, path: Path) -> bool:
        """The empty path is on offer only while it has a success."""
        tally = self.record.evidence.paths.get(path)
        return tally is not None and bool(path or tally.successes)

    def __contains__(self, path: Path) -> bool:
        return self._was_seen(path) if self._takes_any_seen else path in self.space

    @property
    def size(self) -> int:
        seen = self.record.evidence.paths
        return len(seen) - (() in seen and () not in self) if self._takes_any_seen else self.space.size

    @property
    def nbytes(self) -> int:
        """Of the spaces that it has made."""
        return sum(space.nbytes for space in [*self._seen.values(), *self._candidates.values()])

    def eligible(self, constraints: Constraints) -> PathSpace:
        """May be empty."""
        done, avoid, _, candidates, _ = constraints
        if candidates is not None:
            declared = self.rules.declared
            among = self._candidates(
                candidates, lambda: listed(p for p in candidates if declared is None or p in declared)
            )
            return among.narrow(done, avoid)
        space = self.space.narrow(done, avoid)
        if space.size or not self._takes_any_seen:
            return space
        others = (path for path in self.record.evidence.paths if fits(path, done, avoid) and path in self)
        return listed(heapq.nlargest(MAX_MENU, others, self.record.merit))

    def refusal(self, constraints: Constraints) -> NoPath:
        """Why nothing is eligible."""
        done, avoid, blocked, candidates, _ = constraints
        whole = self.eligible(Constraints(candidates=candidates))
        if not whole.size and candidates is not None:
            return NoPath(
                "no-path", "candidates: the task's declaration allows none of them. Declare them first."
            )
        if done and not self.eligible(Constraints(done, candidates=candidates)).size:
            return NoPath(
                "off-path", "done: no allowed path begins with these steps. Start again without `done`."
            )
        if not whole.size:
            mend = "Declare its paths, send `candidates`, or report a run."
            return NoPath("no-path", f"task: {self._task!r} knows no path yet. {mend}")
        banned = sorted(avoid.intersection(whole.steps))[:10]
        named = ", ".join(f"{step!r} (blocked)" if step in blocked else repr(step) for step in banned)
        field, mend = ("task", "Lift the block") if blocked.issuperset(banned) else ("avoid", "Avoid less")
        return NoPath(
            "no-path", f"{field}: every allowed path uses one of {named}. {mend}, or declare more paths."
        )

    def over_budget(self, path: Path, done: int = 0, in_context: Estimate | None = None) -> bool:
        """Whether it is confidently over the fragility budget: on its whole record or of late, or by a
        learner's estimate for one request."""
        budget, record, evidence = self.rules.fragility_budget, self.record, self.record.evidence
        if budget is None:
            return False
        runs, successes, _ = evidence.record(path, done)
        if in_context is None and (fall := record.degradation(path, done)):
            series = record.first.paths[path] if fall.step is None else record.first.steps[fall.step]
            fresh = record.traffic.runs_since(*series.moment(-1)) < DEGRADED_FOR_RUNS
            if fresh and 1 - wilson(fall.successes, fall.runs, DEGRADED_Z).high > budget:
                return True
            return runs > 0 and 1 - wilson(successes, runs).high > budget
        if 1 - (in_context or record.estimate(path, done)).high <= budget:
            return False
        at_its_steps = sum(
            evidence.steps[step].stopped for step in set(path[done:]) if step in evidence.steps
        )
        return max(runs - successes, at_its_steps) >= FAILURES_TO_CONDEMN - 1e-9

    def within_budget(self, space: PathSpace, done: int) -> PathSpace:
        """May be empty. In a space too large to list, only paths that were run are left out."""
        if self.rules.fragility_budget is None:
            return space

        def narrowed() -> PathSpace:
            paths = (
                space.menu.paths
                if space.menu is not None
                else filter(space.__contains__, self.record.evidence.paths)
            )
            return space.narrow(banned=frozenset(path for path in paths if self.over_budget(path, done)))

        return self.record.large_memo(("within budget", space, done), narrowed)
