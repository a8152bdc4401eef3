"""Allowed paths → the learner's distribution → K → lock: the odds that a recommendation is drawn from."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from trodden.recommend.eligibility import Bounds, eligible, no_path, refuse_under, within_budget
from trodden.recommend.health import too_fragile
from trodden.state.lock_watch import Lock
from trodden.state.task_state import TaskState
from trodden_learners.core.learner import Answer, Learner, Question
from trodden_learners.core.run import Context, Floats, Path
from trodden_learners.core.space import Menu, PathSpace
from trodden_learners.core.traffic import boosted, slumping_leader
from trodden_learners.models.shortlist import shortlist
from trodden_learners.models.step_model import success_estimate

RESTING = "A path is seldom offered, because its runs are cancelled or never reported. See the task's paths."
OVER_BUDGET = "Every allowed path is over the fragility budget, so this is the safest of them."


@dataclass(slots=True)
class Odds:
    mode: str
    # The path that a lock or pin holds, and its share. The rest goes to `answer`'s paths, by `chances`.
    held: Path | None = None
    share: float = 0.0
    answer: Answer | None = None
    chances: Floats = field(default_factory=lambda: np.empty(0))
    space: PathSpace | None = None
    warnings: tuple[str, ...] = ()
    # Whether the learner was told a context or a user.
    personal: bool = False
    # What has been worked out about each path drawn so far.
    told: dict[Path, Any] = field(default_factory=dict)

    def table(self) -> list[tuple[Path, float]]:
        """Each path that can be drawn, with its chance, the likeliest first."""
        rows = [] if self.held is None else [(self.held, self.share)]
        if self.answer is not None:
            paths = self.answer.menu.paths
            rows += [
                (paths[at], (1 - self.share) * float(self.chances[at])) for at in np.flatnonzero(self.chances)
            ]
        return sorted(rows, key=lambda row: -row[1])


class Situation(NamedTuple):
    memory: TaskState
    learner: str
    bounds: Bounds
    lock: Lock | None
    odds: Odds


def locked_odds(lock: Lock, bounds: Bounds) -> Odds:
    if not bounds.allow(lock.path):
        raise refuse_under(lock, bounds)
    return Odds("locked", lock.path, 1.0)


def learned_odds(
    memory: TaskState,
    learner: Learner[Any],
    bounds: Bounds,
    pin: Lock | None,
    context: Context,
    user: str | None,
    now: float,
) -> Odds:
    def ask(space: PathSpace) -> Question:
        return Question(space, bounds.done, context, user, now, memory.evidence.version)

    space, done = eligible(memory, bounds), len(bounds.done)
    odds = Odds("learned")
    if pin is not None and bounds.allow(pin.path):
        odds = Odds("pinned", pin.path, pin.k)
        space = space.narrow(banned=frozenset([pin.path]))
    elif pin is not None:
        odds.warnings = (f"The pinned path gave way: {bounds.why_not(pin.path)}.",)
    if not space.size and odds.held is None:
        raise no_path(memory, bounds)
    safe = within_budget(memory, space, done)
    if bounds.resting and 0 < (heard_from := safe.narrow(banned=bounds.resting)).size < safe.size:
        safe = heard_from
        odds.warnings += (RESTING,)
    answer = _safe_answer(memory, learner, ask(safe), done) if safe.size else None
    if answer is None:
        if odds.held is not None:
            odds.share = 1.0
            return odds
        answer = _safest(memory, shortlist(memory.evidence, ask(space)), done)
    slumping = memory.derived("slumping", lambda: slumping_leader(memory.habit, memory.evidence))
    odds.answer, odds.space, odds.personal = answer, safe, bool(context or user)
    odds.chances = boosted(answer, memory.habit, memory.settings.learning_weight, slumping)
    odds.warnings += answer.warnings
    return odds


def _safe_answer(memory: TaskState, learner: Learner[Any], question: Question, done: int) -> Answer | None:
    answer = learner.answer(question)
    if memory.settings.fragility_budget is None or question.space.menu is not None:
        return answer
    # A large space is searched, so its unrun paths can be held to the budget only once they are found.
    safe = np.array([not too_fragile(memory, path, done) for path in answer.menu.paths])
    if not safe.any():
        return None
    chances = answer.chances * safe
    if not chances.any():
        chances[np.where(safe, answer.values, -np.inf).argmax()] = 1.0
    return replace(answer, chances=chances / chances.sum())


def _safest(memory: TaskState, menu: Menu, done: int) -> Answer:
    means = np.array([success_estimate(memory.evidence, path, done).mean for path in menu.paths])
    chances = np.zeros(len(menu))
    chances[means.argmax()] = 1.0
    return Answer(menu, chances, means, lambda _: "it is the safest path", warnings=(OVER_BUDGET,))
