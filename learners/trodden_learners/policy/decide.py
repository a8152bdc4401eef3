"""The one decision. Serving, the dashboard's dry runs, evaluation and the benchmarks all call `decide`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from trodden_learners.core.learner import Answer, Learner, Question, draw
from trodden_learners.core.run import Attempt, Floats, Path
from trodden_learners.core.space import PathSpace
from trodden_learners.models.shortlist import shortlist
from trodden_learners.policy.budget import Budget
from trodden_learners.policy.eligibility import Eligibility, NoPath
from trodden_learners.policy.k_factor import boosted
from trodden_learners.policy.limits import within_limits
from trodden_learners.policy.occasion import Occasion
from trodden_learners.policy.rollout import Rollout, capped, order_left

# The suppressed paths share this, so that one that is mended can show it.
SUPPRESSED_SHARE = 0.02
SUPPRESSED = (
    "A path is seldom offered, because its runs are cancelled or never reported. See the task's paths."
)
OVER_BUDGET = "Every allowed path is over the fragility budget, so this is the safest of them."
GOAL_MISSED = "The latest jobs miss the goal's `{}`. It may be out of reach, and this is the nearest to it."
_NO_CHANCES, _UNHINDERED = np.empty(0), Rollout()


class Pin(Protocol):
    """A path's fixed share of the decisions. At 1 it is a lock."""

    @property
    def path(self) -> Path: ...

    @property
    def k(self) -> float: ...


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
    # The chance that a later attempt is given up, to stay within the goal's limits.
    over_limits: float = 0.0
    over_budget: Callable[[Path], bool] | None = None
    # Whether a cap on unproven paths moved some of their chance.
    is_capped: bool = False
    # The baseline's arm and its share of the decisions. All else here is of the other arm.
    baseline: "Distribution | None" = None
    share: float = 0.0
    # In the baseline's arm: the attempts that would follow.
    order: tuple[Path, ...] = ()

    def give_up(self, path: Path) -> float:
        """The chance that the caller is told to give the job up, once this path is drawn."""
        answer = self.answer
        is_least_bad = answer and answer.give_up and path == answer.menu.paths[answer.chances.argmax()]
        return max(
            float(self.exhausted), self.over_limits, answer.give_up if answer and is_least_bad else 0.0
        )

    def draw(self, uniform: Callable[[], float]) -> tuple[Path, float]:
        """A path, and the chance that it had."""
        if self.baseline is None:
            return self.draw_in_arm(uniform)
        path, _ = (self.baseline if uniform() < self.share else self).draw_in_arm(uniform)
        return path, self.chance(path)

    def chance(self, path: Path) -> float:
        """Over both arms."""
        own = self.reserved.get(path, 0.0)
        if self.answer is not None and (position := self.answer.menu.index.get(path)) is not None:
            own += (1 - sum(self.reserved.values())) * self.chances.item(position)
        other = self.baseline.chance(path) if self.baseline else 0.0
        return min((1 - self.share) * own + self.share * other, 1.0)

    def draw_in_arm(self, uniform: Callable[[], float]) -> tuple[Path, float]:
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
        if self.baseline is not None:
            either = dict(rows) | self.baseline.reserved
            rows = [(path, chance) for path in either if (chance := self.chance(path))]
        return sorted(rows, key=lambda row: -row[1])


def decide(
    allowed: Eligibility,
    learner: Learner[Any] | None,
    occasion: Occasion,
    pin: Pin | None = None,
    rollout: Rollout = _UNHINDERED,
) -> Distribution:
    """Changes nothing, and draws nothing. Only a lock needs no learner. Raises `NoPath`."""
    if not rollout.paths or (pin is not None and pin.k == 1):
        return _learned(allowed, learner, occasion, pin, rollout)
    order = order_left(rollout.paths, occasion)
    # Once its order is spent the baseline gives up, and its last path is the least bad.
    paths = order or tuple(filter(occasion.constraints.allow, rollout.paths))[-1:]
    try:
        decision = _learned(allowed, learner, occasion, pin, rollout)
    except NoPath:
        if not paths:
            raise
        return _following(paths[0], order, occasion)
    if rollout.share and (paths or occasion.tried):
        arm = _following(paths[0] if paths else decision.table()[0][0], order, occasion)
        decision.baseline, decision.share = arm, rollout.share
    return decision


def _following(path: Path, order: tuple[Path, ...], occasion: Occasion) -> Distribution:
    is_spent = not (order and occasion.attempts_left)
    return Distribution("baseline", reserved={path: 1.0}, exhausted=is_spent, order=order[1:])


def _learned(
    allowed: Eligibility, learner: Learner[Any] | None, occasion: Occasion, pin: Pin | None, rollout: Rollout
) -> Distribution:
    constraints = occasion.constraints
    decision = _held(pin, occasion)
    decision.exhausted = not occasion.attempts_left
    if decision.mode == "locked":
        decision.exhausted |= pin is not None and occasion.repeats(pin.path)
        return decision
    assert learner is not None
    space = allowed.eligible(constraints)
    if decision.held is not None:
        space = space.narrow(banned=frozenset([decision.held]))
    elif not space.size:
        raise allowed.refusal(constraints)
    if occasion.tried and not learner.plans_jobs:
        untried = _untried(space, occasion.tried, constraints.done)
        decision.exhausted |= not untried.size and decision.held is None
        space = untried if untried.size or decision.held is not None else space
    budget = Budget(allowed, learner, occasion)
    safe, decision.over_budget = budget.narrowed(space), budget.is_over
    suppressed = sorted(filter(safe.__contains__, constraints.suppressed))
    if 0 < len(suppressed) < safe.size:
        safe = safe.narrow(banned=frozenset(suppressed))
        share = SUPPRESSED_SHARE * (1 - sum(decision.reserved.values())) / len(suppressed)
        decision.reserved |= dict.fromkeys(suppressed, share)
        decision.warnings += (SUPPRESSED,)
    question = occasion.question(safe, allowed.record.evidence.version)
    answer = budget.sifted(learner.answer(question), safe) if safe.size else None
    if answer is None:
        if decision.held is not None:
            return Distribution("pinned", decision.held, {decision.held: 1.0}, exhausted=decision.exhausted)
        question, decision.reserved = replace(question, space=space), {}
        answer = _safest(allowed, question)
    decision.question, decision.answer = question, answer
    # K is a path's share of first attempts, so it says nothing of later ones.
    decision.chances = boosted(answer, allowed.record, 0 if occasion.tried else allowed.rules.learning_weight)
    if (control := allowed.record.goal) is not None:
        if control.goal.max_cost or control.goal.max_p95_ms:
            limited = within_limits(allowed.record, answer, decision.chances, question, learner.answer)
            decision.chances, decision.over_limits = limited
        decision.warnings += tuple(GOAL_MISSED.format(part) for part in control.missed)
    if rollout.max_new_share is not None and len(decision.reserved) > (decision.held is not None):
        # The suppressed paths are unproven too, and have had their share.
        rollout = rollout._replace(max_new_share=max(rollout.max_new_share - SUPPRESSED_SHARE, 0.0))
    kept = capped(allowed.record, answer, decision.chances, rollout, len(constraints.done))
    decision.is_capped = kept is not decision.chances and not np.array_equal(kept, decision.chances)
    decision.chances = kept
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


def _safest(allowed: Eligibility, question: Question) -> Answer:
    menu = shortlist(allowed.record.evidence, question)
    means = np.array([allowed.record.estimate(path, len(question.done)).mean for path in menu.paths])
    chances = np.zeros(len(menu))
    chances[means.argmax()] = 1.0
    return Answer(menu, chances, means, lambda _: "it is the safest path", warnings=(OVER_BUDGET,))
