"""A menu for a space too large to list."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from trodden_learners.auto.layout import SHARED, UNSEEN_PAIR, UNSEEN_STEP
from trodden_learners.auto.model import Model
from trodden_learners.auto.view import View
from trodden_learners.core.automaton import Automaton
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import Menu

LATEST, IMAGINED, VARIANTS, RANDOM = 64, 4, 128, 4
# Each search visits every move, so an intricate space gets fewer.
MOVES_IN_ALL = 2000
BONUS_DEVIATIONS = 1.0
# How the log of a chance moves with its log-odds, for a path that works three times in four.
WHOLE_SLOPE = 0.25


def search(model: Model, evidence: Evidence, question: Question, context: Floats) -> Menu:
    """The paths run lately, the best by their steps and pairs, and those one change away from the best."""
    automaton, rng = question.space.automaton, question.rng
    tracked = (key[0] for key in reversed(model.layout.plain.numbers) if len(key) == 1)
    latest = list(islice((path for path in tracked if path in question.space), LATEST))
    searches = min(IMAGINED, MOVES_IN_ALL // max(sum(map(len, automaton.moves)), 1))
    scorer = _Scorer(model, evidence, question, context)
    best = scorer.best(0.0, by_lot=False)
    imagined = [scorer.best(BONUS_DEVIATIONS, by_lot=draw > 0) for draw in range(searches)]
    variants = list(_variants(automaton, best, len(question.done)))
    if len(variants) > VARIANTS:
        variants = [variants[at] for at in rng.choice(len(variants), VARIANTS, replace=False)]
    sampled = [automaton.sample(rng) for _ in range(RANDOM)]
    return Menu([best, *latest, *imagined, *(_changed(best, *each) for each in variants), *sampled])


def favourite(model: Model, evidence: Evidence, question: Question) -> Path:
    """The best path by a model's steps and pairs. The model may be another task's."""
    context = model.layout.encoder.encode(question.context, question.user)
    return _Scorer(model, evidence, question, context).best(0.0, by_lot=False)


def detours(model: Model, evidence: Evidence, question: Question) -> list[Path]:
    """For a job: what has failed, since a retry may work, and the best ways round the steps that did."""
    space, failed = question.space, [attempt.path for attempt in question.tried]
    steps = frozenset(attempt.failed_step for attempt in question.tried if attempt.failed_step)
    # The path that shares least with them is the likeliest to fail for other reasons.
    shunned = frozenset(step for path in failed or [favourite(model, evidence, question)] for step in path)
    context = model.layout.encoder.encode(question.context, question.user)
    scorer = _Scorer(model, evidence, question, context)
    found = [scorer.best(BONUS_DEVIATIONS, False, each) for each in (steps, shunned) if each]
    return [*filter(space.__contains__, failed), *found]


class _Scorer:
    def __init__(self, model: Model, evidence: Evidence, question: Question, context: Floats) -> None:
        self.layout, self.question = model.layout, question
        steps, known = question.space.steps, model.layout.steps.numbers
        self.rows = np.array([known.get(step, UNSEEN_STEP) for step in steps], np.intp)
        self.costs = np.array([evidence.step_penalty(step) for step in steps])
        self.risks = self._effects(model.risks, context) if model.uses_risks else None
        self.whole = self._effects(model.valuer, context) if model.valuer else None

    def _effects(self, view: View, context: Floats) -> tuple[float, Floats, Floats, list[float]]:
        """The shared log-odds, each step's effect and its deviation, and each plain weight."""
        shape = self.layout.shape
        effects = view.effects(shape, context)
        variances = view.belief.variances()[: shape.cells].reshape(shape.rows, -1).dot(context * context)
        shared = float(effects[SHARED]) + view.offset
        return shared, effects[self.rows], np.sqrt(variances[self.rows]), effects[shape.rows :].tolist()

    def best(self, deviations: float, by_lot: bool, shunned: frozenset[str] = frozenset()) -> Path:
        """The best path if each step were so many deviations better; `by_lot`, better or worse at random."""
        luck = deviations * (self.question.rng.standard_normal(len(self.rows)) if by_lot else 1.0)
        scores = -self.costs
        if shunned:
            scores = scores - 1e3 * np.array([step in shunned for step in self.question.space.steps])
        # Scores are logs of chances, and a pair's effect is taken to first order.
        slopes = np.zeros(len(scores))
        risk_pairs: list[float] = []
        whole_pairs: list[float] = []
        if self.risks:
            shared, effects, deviation, risk_pairs = self.risks
            logs = -np.logaddexp(0, -(shared + effects + luck * deviation))
            scores, slopes = scores + logs, -np.expm1(logs)
        if self.whole:
            _, effects, deviation, whole_pairs = self.whole
            scores = scores + WHOLE_SLOPE * (effects + luck * deviation)
        by_step: dict[str, tuple[float, float]] = dict(
            zip(self.question.space.steps, zip(scores.tolist(), slopes.tolist(), strict=True), strict=True)
        )
        plain = self.layout.plain.numbers.get

        def score(before: str, step: str) -> float:
            total, slope = by_step[step]
            pair = plain((before, step), UNSEEN_PAIR)
            total += slope * risk_pairs[pair] if risk_pairs else 0.0
            return total + WHOLE_SLOPE * whole_pairs[pair] if whole_pairs else total

        return self.question.space.automaton.best(score)


def _changed(path: Path, start: int, stop: int, steps: Path) -> Path:
    return path[:start] + steps + path[stop:]


def _variants(automaton: Automaton, path: Path, done: int) -> Iterator[tuple[int, int, Path]]:
    """The allowed ways to swap, add or drop one step, as (start, stop, what stands there instead)."""
    states = [automaton.start]
    for step in path:
        states.append(automaton.moves[states[-1]][step])

    def rejoins(state: int, position: int) -> bool:
        while state != states[position]:
            if position == len(path):
                return automaton.ends[state]
            state = automaton.moves[state].get(path[position], -1)
            if state < 0:
                return False
            position += 1
        return True

    for position in range(done, len(path) + 1):
        inside = position < len(path)
        if inside and rejoins(states[position], position + 1):
            yield position, position + 1, ()
        for step, state in automaton.moves[states[position]].items():
            if inside and step != path[position] and rejoins(state, position + 1):
                yield position, position + 1, (step,)
            if rejoins(state, position):
                yield position, position, (step,)
