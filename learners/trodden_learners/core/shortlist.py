"""A menu for any space: all of a small one, and the promising part of a large one."""

import math
from itertools import islice

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Path
from trodden_learners.core.space import Menu
from trodden_learners.core.step_model import step_belief, step_chance

PROVEN, LATEST, IMAGINED, RANDOM = 48, 16, 4, 16


def shortlist(evidence: Evidence, question: Question) -> Menu:
    """In a large space: the best and the newest paths run, the best by their steps, and a random few."""
    space = question.space
    if space.menu is not None:
        return space.menu
    automaton, rng = space.automaton, question.rng

    def likely(before: str, step: str) -> float:
        return math.log(step_chance(evidence, before, step)) - evidence.step_penalty(step)

    def imagined() -> Path:
        drawn = {
            step: math.log(max(rng.beta(*step_belief(evidence, step)), 1e-9)) - evidence.step_penalty(step)
            for step in space.steps
        }
        return automaton.best(lambda _, step: drawn[step])

    # Each search visits every move, so an intricate space gets fewer.
    searches = IMAGINED if sum(map(len, automaton.moves)) < 2000 else 1
    return Menu(
        [
            *known_paths(evidence, question),
            automaton.best(likely),
            *(imagined() for _ in range(searches)),
            *(automaton.sample(rng) for _ in range(RANDOM)),
        ]
    )


def known_paths(evidence: Evidence, question: Question) -> list[Path]:
    """The allowed paths with the best records, and those first seen most lately."""
    paths, allowed = list(evidence.paths), question.space.__contains__
    merits = np.array([(tally.reward + 0.5) / (tally.runs + 2) for tally in evidence.paths.values()])
    # Checking a path is the dear part, so only as many are checked as it takes.
    by_merit = map(paths.__getitem__, np.argsort(-merits, kind="stable").tolist())
    return [*islice(filter(allowed, by_merit), PROVEN), *islice(filter(allowed, reversed(paths)), LATEST)]
