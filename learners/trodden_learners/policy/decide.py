"""The one decision. Serving, the dashboard's dry runs, evaluation and the benchmarks all call `decide`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from trodden_learners.core.learner import Answer, Learner, Question, draw
from trodden_learners.core.run import Attempt, Context, Floats, Path
from trodden_learners.core.space import PathSpace
from trodden_learners.models.shortlist import shortlist
from trodden_learners.policy.eligibility import Constraints, Eligibility, NoPath
from trodden_learners.policy.k_factor import boosted

# The suppressed paths share this, so that one that is mended can show it.
SUPPRESSED_SHARE = 0.02
SUPPRESSED = (
    "A path is seldom offered, because its runs are cancelled or never reported. See the task's paths."
)
OVER_BUDGET = "Every allowed path is over the fragility budget, so this is the safest of them."
_NO_CHANCES = np.empty(0)


class Pin(Protocol):
    """A path's fixed share of the decisions. At 1 it is a lock."""

    @property
    def path(self) -> Path: ...

    @property
    def k(self) -> float: ...


class Occasion(NamedTuple):
    """What is asked, for whom, and when."""

    constraints: Constraints
    context: Context
    user: str | None = None
    now: float = 0.0
    # The job's failed attempts so far, and how many it may have in all.
    tried: tuple[Attempt, ...] = ()
    attempts: int = 1
    explores: bool = True

    @property
    def attempts_left(self) -> int:
        return max(self.attempts - len(self.tried), 0)

    def repeats(self, path: Path) -> bool:
        return any(attempt.rules_out(path, len(self.constraints.done)) for attempt in self.tried)

    def question(self, space: PathSpace, seed: int) -> Question:
        done, left = self.constraints.done, max(self.attempts_left, 1)
        return Question(space, done, self.context, self.user, self.now, seed, self.tried, left, self.explores)


@dataclass(slots=True)
class Distribution:
    mode: str = "learned"
    # The path that a lock or pin holds.
    held: Path | None = None
    # The shares of that path and of the suppressed ones. The rest goes to `answer`'s paths, by `chances`.
    reserved: dict[Path, float] = field(default_factory=dict)
    question: Question | None = None
    answer: Answer | None = None
    chances: Floats = field(default_factory=lambda: _NO_CHANCES)
    warnings: tuple[str, ...] = ()
    # No attempt is left, or no path that has not failed.
    exhausted: bool = False

    def give_up(self, path: Path) -> float:
        """The chance that the caller is told to give the job up, once this path is drawn."""
        answer = self.answer
        if self.exhausted or answer is None or not answer.give_up:
            return float(self.exhausted)
        return answer.give_up if path == answer.menu.paths[answer.chances.argmax()] else 0.0

    def draw(self, uniform: Callable[[], float]) -> tuple[Path, float]:
        """A path, and the chance that it had."""
        left = 1.0
        for path, share in self.reserved.items():
            if self.answer is None or uniform() * left < share:
                return path, share
            left -= share
        assert self.answer is not None
        position = draw(np.add.accumulate(self.chances), uniform())
        return self.answer.menu.paths[position], min(left * self.chances.item(position), 1.0)

    def table(self) -> list[tuple[Path, float]]:
        """Each path that can be drawn, with its chance, the likeliest first."""
        rows, left = list(self.reserved.items()), 1 - sum(self.reserved.values())
        if self.answer is not None:
            paths = self.answer.menu.paths
            rows += [(paths[at], left * self.chances.item(at)) for at in np.flatnonzero(self.chances)]
        return sorted(rows, key=lambda row: -row[1])


def decide(
    allowed: Eligibility, learner: Learner[Any] | None, occasion: Occasion, pin: Pin | None = None
) -> Distribution:
    """Changes nothing, and draws nothing. Only a lock needs no learner. Raises `NoPath`."""
    constraints = occasion.constraints
    decision = _held(pin, occasion)
    decision.exhausted = not occasion.attempts_left
    if decision.mode == "locked":
        decision.exhausted |= pin is not None and occasion.repeats(pin.path)
        return decision
    assert learner is not None
    space, done = allowed.eligible(constraints), len(constraints.done)
    if decision.held is not None:
        space = space.narrow(banned=frozenset([decision.held]))
    elif not space.size:
        raise allowed.refusal(constraints)
    if occasion.tried and not learner.plans_jobs:
        untried = _untried(space, occasion.tried, constraints.done)
        decision.exhausted |= not untried.size and decision.held is None
        space = untried if untried.size or decision.held is not None else space
    safe = allowed.within_budget(space, done)
    suppressed = sorted(filter(safe.__contains__, constraints.suppressed))
    if 0 < len(suppressed) < safe.size:
        safe = safe.narrow(banned=frozenset(suppressed))
        share = SUPPRESSED_SHARE * (1 - sum(decision.reserved.values())) / len(suppressed)
        decision.reserved |= dict.fromkeys(suppressed, share)
        decision.warnings += (SUPPRESSED,)
    question = occasion.question(safe, allowed.record.evidence.version)
    answer = _within_budget(allowed, learner.answer(question), question) if safe.size else None
    if answer is None:
        if decision.held is not None:
            return Distribution("pinned", decision.held, {decision.held: 1.0}, exhausted=decision.exhausted)
        question, decision.reserved = replace(question, space=space), {}
        answer = _safest(allowed, question)
    decision.question, decision.answer = question, answer
    # K is a path's share of first attempts, so it says nothing of later ones.
    decision.chances = boosted(answer, allowed.record, 0 if occasion.tried else allowed.rules.learning_weight)
    decision.warnings += answer.warnings
    return decision


def _untried(space: PathSpace, tried: tuple[Attempt, ...], done: Path) -> PathSpace:
    """Without the paths that failed, nor the steps that did where there is a way round. May be empty."""
    space = space.narrow(banned=frozenset(attempt.path for attempt in tried))
    for attempt in reversed(tried):
        if attempt.failed_step and (without := space.narrow(done, frozenset([attempt.failed_step]))).size:
            space = without
    return space


def _held(pin: Pin | None, occasion: Occasion) -> Distribution:
    constraints = occasion.constraints
    if pin is None or (pin.k < 1 and occasion.repeats(pin.path)):
        return Distribution()
    if constraints.allow(pin.path):
        return Distribution("locked" if pin.k == 1 else "pinned", pin.path, {pin.path: pin.k})
    cause = constraints.why_not(pin.path)
    if pin.k == 1:
        raise NoPath(
            "locked", f"task: it is locked to {list(pin.path)}, but {cause}. An admin can release the lock."
        )
    return Distribution(warnings=(f"The pinned path gave way: {cause}.",))


def _within_budget(allowed: Eligibility, answer: Answer, question: Question) -> Answer | None:
    """A large space is searched, so its unrun paths can be held to the budget only once they are found."""
    if allowed.rules.fragility_budget is None or question.space.menu is not None:
        return answer
    safe = np.array([not allowed.over_budget(path, len(question.done)) for path in answer.menu.paths])
    if not safe.any():
        return None
    chances = answer.chances * safe
    if not chances.any():
        chances[np.where(safe, answer.values, -np.inf).argmax()] = 1.0
    return replace(answer, chances=chances / chances.sum())


def _safest(allowed: Eligibility, question: Question) -> Answer:
    menu = shortlist(allowed.record.evidence, question)
    means = np.array([allowed.record.estimate(path, len(question.done)).mean for path in menu.paths])
    chances = np.zeros(len(menu))
    chances[means.argmax()] = 1.0
    return Answer(menu, chances, means, lambda _: "it is the safest path", warnings=(OVER_BUDGET,))
