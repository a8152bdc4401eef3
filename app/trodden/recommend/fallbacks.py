"""What to try if the recommended path fails."""

import math
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from trodden.state.task_state import TaskState
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Option, Sequel
from trodden_learners.core.run import EDGE, Attempt, Path
from trodden_learners.core.space import Menu, PathSpace
from trodden_learners.models.step_model import step_chance
from trodden_learners.policy.decide import Distribution
from trodden_learners.policy.estimates import Estimator

MAX_FALLBACKS = 3
MAX_WEAK_STEPS = 3
# A step counts as a likely point of failure from this part of the weakest one's risk.
WEAK_RATIO = 0.5


def weak_steps(evidence: Evidence, path: Path, done: int) -> list[str]:
    """The path's likeliest points of failure, the weakest first."""
    risks: dict[str, float] = {}
    for position in range(done, len(path)):
        step = path[position]
        risks[step] = (
            risks.get(step, 0.0) + 1 - step_chance(evidence, path[position - 1] if position else EDGE, step)
        )
    ordered = sorted(risks, key=risks.__getitem__, reverse=True)[:MAX_WEAK_STEPS]
    return [step for step in ordered if risks[step] >= WEAK_RATIO * risks[ordered[0]]]


def sequel(state: TaskState, distribution: Distribution, estimate: Estimator, path: Path) -> Sequel:
    """The learner's own, if it plans jobs. Otherwise the fallbacks are the plan."""
    answer, occasion = distribution.answer, estimate.occasion
    done, later = len(occasion.constraints.done), max(occasion.attempts_left - 1, 0)
    is_over = distribution.over_budget or (lambda _: False)
    if answer and answer.sequel and (position := answer.menu.index.get(path)) is not None:
        plan, others = (
            [Option(other, state.record.if_enough(other, success)) for other, success in options]
            for options in answer.sequel(position)
        )
        safe = [other for other in others if not is_over(other.path)]
        return Sequel(plan, safe[:MAX_FALLBACKS])
    paths = _fallbacks(state, distribution, path, done)
    if not (later or occasion.tried or state.evidence.after):
        return Sequel([], [Option(other, estimate(other)) for other in paths])

    def after(failed: list[Path], other: Path) -> Option:
        tried = (*occasion.tried, *map(Attempt, failed))
        return Option(other, state.record.estimate_after(tried, other, done))

    order = [path, *paths]
    if answer and len(order) <= later:
        ranked = (answer.menu.paths[at] for at in np.argsort(-answer.values, kind="stable")[: later + 1])
        order = list(dict.fromkeys([*order, *ranked]))
    plan = [after(order[:at], order[at]) for at in range(1, min(later + 1, len(order)))]
    return Sequel(plan, [after([path], other) for other in paths])


def _fallbacks(state: TaskState, distribution: Distribution, path: Path, done: int) -> list[Path]:
    """The best other paths without this one's weak steps; or, if there is no other, the pinned one."""
    answer, question, held = distribution.answer, distribution.question, distribution.held
    found = _best_others(state, answer, question.space, path, done) if answer and question else []
    if distribution.over_budget:
        found = list(filterfalse(distribution.over_budget, found))
    return found[:MAX_FALLBACKS] or ([] if held is None or held == path else [held])


def _best_others(state: TaskState, answer: Answer, space: PathSpace, path: Path, done: int) -> list[Path]:
    """A weak step that they all use is let pass."""
    menu = answer.menu
    if menu is state.allowed.space.menu:
        # The task's whole menu outlives this request, so what follows from it is worth keeping.
        searched, usable = state.record.memo(
            ("usable", path, done), lambda: _usable(state, menu, space, path, done)
        )
    else:
        searched, usable = _usable(state, menu, space, path, done)
    best = (-answer.values.take(usable)).argsort(kind="stable")[:MAX_FALLBACKS].tolist()
    found = [menu.paths[usable.item(at)] for at in best]
    if searched:
        found = list(dict.fromkeys([*searched, *found]))
    return found


def _usable(
    state: TaskState, menu: Menu, space: PathSpace, path: Path, done: int
) -> tuple[list[Path], NDArray[np.intp]]:
    """Paths found by search, and the positions on the menu of those that may serve."""
    evidence = state.evidence
    weak = state.record.memo(("weak", path, done), lambda: weak_steps(evidence, path, done))
    usable = np.ones(len(menu), dtype=np.bool_)
    if (own := menu.index.get(path)) is not None:
        usable[own] = False
    searched: list[Path] = []
    if space.size and space.menu is None:
        searched, avoided = state.record.large_memo(
            ("detour", space, path), lambda: _detour(evidence, space, path, done, weak)
        )
        for step in avoided:
            usable &= ~menu.using(step, done)
    else:
        for step in weak:
            if np.count_nonzero(without := usable > menu.using(step, done)):
                usable = without
    return searched, usable.nonzero()[0]


def _detour(
    evidence: Evidence, space: PathSpace, path: Path, done: int, weak: list[str]
) -> tuple[list[Path], list[str]]:
    """In a space too large to weigh whole: its best path round the weak steps, and the steps it avoids."""

    def score(before: str, step: str) -> float:
        # Worse than any risk, so a weak step is taken only where there is no way round it.
        shunned = 1e6 * (len(weak) - weak.index(step)) if step in weak else 0.0
        return math.log(step_chance(evidence, before, step)) - evidence.step_penalty(step) - shunned

    detour = space.automaton.best(score)
    return [] if detour == path else [detour], [step for step in weak if step not in detour[done:]]
