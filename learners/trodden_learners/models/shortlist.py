"""A menu for any space: all of a small one, and the promising part of a large one."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import Menu
from trodden_learners.models.step_model import step_belief, step_chance

PROVEN, MOST_RUN, LATEST, IMAGINED, RANDOM = 48, 8, 16, 4, 16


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
    """The allowed paths with the best records, those most run, and those first seen most lately."""
    paths, tallies, total = list(evidence.paths), evidence.paths.values(), evidence.total
    runs = np.array([tally.runs for tally in tallies])
    merits = (np.array([tally.reward for tally in tallies]) + 0.5) / (runs + 2)
    for weight, measure in ((evidence.cost_weight, "cost"), (evidence.latency_weight, "seconds")):
        if weight:
            spent = np.array([getattr(tally, measure) for tally in tallies], dtype=np.float64)
            merits -= weight * np.nan_to_num(spent, nan=getattr(total, measure) or 0.0)

    def first(count: int, scores: Floats) -> Iterator[Path]:
        # Checking a path is the dear part, so only as many are checked as it takes.
        ranked = map(paths.__getitem__, np.argsort(-scores, kind="stable").tolist())
        return islice(filter(question.space.__contains__, ranked), count)

    latest = np.arange(len(paths), dtype=np.float64)
    return [*first(PROVEN, merits), *first(MOST_RUN, runs), *first(LATEST, latest)]
