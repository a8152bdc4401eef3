"""Keeping any learner's choice within a goal's limits on cost and latency.

A choice that is over the request's allowance is asked for again without the heaviest paths, and the best two
answers are mixed to fit.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from trodden_learners.core.learner import Answer, Question
from trodden_learners.core.run import Floats
from trodden_learners.core.space import listed
from trodden_learners.models.goal_control import GoalControl
from trodden_learners.models.track_record import TrackRecord

# How often the learner is asked again, each time without the paths that weigh most on the limits.
ASKS = 3
# So that a path is tried before it is known, it is valued this far toward the top of its interval.
OPTIMISM = 0.5


def within_limits(
    record: TrackRecord,
    answer: Answer,
    chances: Floats,
    question: Question,
    ask: Callable[[Question], Answer],
) -> tuple[Floats, float]:
    """The best mix of two of the learner's own answers that the allowances cover, or else the nearest;
    and the chance that a later attempt must be given up to stay within them."""
    assert record.goal is not None
    menu, loads = answer.menu, _loads(record, record.goal, answer, question)
    if loads.dot(chances).max() <= 1:
        return chances, 0.0
    heaviest, choices = loads.max(axis=0), [chances]
    for _ in range(ASKS):
        favourite = heaviest[choices[-1].argmax()]
        heavy = heaviest >= favourite if favourite > 1 else heaviest > 1
        if heavy.all() or loads.dot(choices[-1]).max() <= 1:
            break
        choices.append(_without(heavy, answer, question, ask))
    if loads.dot(choices[-1]).max() > 1:
        choices.append(_without(heaviest > max(heaviest.min(), 1), answer, question, ask))
    if (least := loads.dot(choices[-1]).max()) > 1:
        return choices[-1], 1 - 1 / least if question.tried else 0.0
    hopes = answer.values.copy()
    for position in np.flatnonzero(np.max(choices, axis=0) > 0.01).tolist():
        own = (
            answer.estimate(position)
            if answer.estimate
            else record.estimate(menu.paths[position], len(question.done))
        )
        hopes[position] += OPTIMISM * (own.high - own.mean)
    # The learner preferred each answer to those that it gave with less to choose from.
    worth = np.maximum.accumulate([hopes.dot(choice) for choice in choices[::-1]])[::-1]
    best, best_worth = choices[-1], worth[-1]
    for first, second in combinations(range(len(choices)), 2):
        share = _most_of(loads.dot(choices[first]), loads.dot(choices[second]))
        if share is not None and (mixed := share * worth[first] + (1 - share) * worth[second]) >= best_worth:
            best, best_worth = share * choices[first] + (1 - share) * choices[second], mixed
    return best, 0.0


def _loads(record: TrackRecord, control: GoalControl, answer: Answer, question: Question) -> Floats:
    """For each limit, what each path would take as a multiple of the request's allowance."""
    evidence, paths, done = record.evidence, answer.menu.paths, len(question.done)
    (cost, slow), rows = control.allowances(), []
    if cost:
        # A larger request is allowed more, in step with what it costs.
        rows.append([evidence.expected("cost", path, done) / cost for path in paths])
    if slow and control.goal.max_p95_ms:
        left = control.goal.max_p95_ms / 1000 / evidence.meters["seconds"].size(question.context)
        left -= sum(evidence.expected("seconds", attempt.path) for attempt in question.tried)
        rows.append([evidence.share_slower(path, done, left) / slow if left > 0 else 0.0 for path in paths])
    # Only a part of the jobs gets this far, so each of them may take that much more.
    reached = evidence.by_attempt.get(len(question.tried))
    share = (
        min((1 + (reached.runs if reached else 0)) / (1 + evidence.total.runs), 1) if question.tried else 1
    )
    return np.multiply(rows, share, dtype=np.float64)


def _without(
    heavy: np.ndarray, answer: Answer, question: Question, ask: Callable[[Question], Answer]
) -> Floats:
    menu = answer.menu
    space = question.space if question.space.menu is menu else listed(menu.paths)
    other = ask(replace(question, space=space.narrow(banned=frozenset(compress(menu.paths, heavy)))))
    chances = np.zeros(len(menu))
    chances[[menu.index[path] for path in other.menu.paths]] = other.chances
    return chances


def _most_of(first: Floats, second: Floats) -> float | None:
    """The largest share of the first load in a mix with the second that stays within 1, if any does."""
    rising = first > second
    share = float(np.min((1 - second[rising]) / (first - second)[rising], initial=1.0))
    return share if share >= 0 and (share * first + (1 - share) * second).max() <= 1 + 1e-9 else None
