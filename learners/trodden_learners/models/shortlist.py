"""A menu for any space: all of a small one, and the likeliest part of a large one."""

import math
from collections.abc import Callable, Iterator
from itertools import compress, islice
from typing import TypeVar

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Question
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import Menu
from trodden_learners.models.step_model import step_belief, step_chance

Amount = TypeVar("Amount", float, Floats)

PROVEN, MOST_RUN, LATEST, IMAGINED, RANDOM = 48, 8, 16, 4, 16
# A learner that forgets has too many paths if they are more than a few, and it remembers fewer runs of each.
FEW, RUNS_TO_JUDGE = 32, 4
UNPROVEN_REASON = "there are too many paths to try them all, and {:.1%} of runs go to an unproven one"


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


def rationed(
    evidence: Evidence,
    question: Question,
    weigh: Callable[[Menu, Question], Answer],
    recent: Callable[[Menu, Question], tuple[Floats, Floats]] | None = None,
) -> Answer:
    """`weigh`'s answer, with newcomers rationed where there are too many paths to try them all.

    A rule that favours the unknown would otherwise never get back to a good path. So after n runs it
    chooses among the √n paths with the best records, and among the rest in 1 run of √n: a random form of
    the arm-increasing rule (Wang, Audibert and Munos, 2008). For a learner that forgets, `recent` gives the
    runs and reward that it remembers, and n is their number.
    """
    menu, done = shortlist(evidence, question), len(question.done)
    too_many = question.space.menu is None
    if not too_many and (recent is None or len(menu) <= FEW):
        return weigh(menu, question)
    records = [evidence.records(menu.paths, done)]
    total = float(records[0][0].sum()) if done else evidence.total.runs
    if recent:
        records.append(recent(menu, question))
        ever, total = total, float(records[1][0].sum())
        too_many |= ever > 2 * total and len(menu) * RUNS_TO_JUDGE > total
    penalties, proven = evidence.penalties(menu.paths, done), np.zeros(len(menu), bool)
    for runs, rewards in records:
        ranked = np.argsort(penalties - merit_of(runs, rewards), kind="stable")
        proven[ranked[rewards[ranked] > 0][: math.ceil(math.sqrt(total + 1))]] = True
    if not too_many or proven.all() or not proven.any():
        return weigh(menu, question)
    share = unproven_share(total)
    best, rest = (weigh(Menu(compress(menu.paths, part)), question) for part in (proven, ~proven))
    chances, values = np.empty((2, len(menu)))
    chances[proven], chances[~proven] = (1 - share) * best.chances, share * rest.chances
    values[proven], values[~proven] = best.values, rest.values

    def reason(position: int) -> str:
        if proven[position]:
            return (
                f"among the paths with the best records {best.reason(best.menu.index[menu.paths[position]])}"
            )
        return UNPROVEN_REASON.format(share)

    return Answer(menu, chances, values, reason)


def unproven_share(runs: float) -> float:
    return 1 / math.sqrt(runs + 2)


def merit_of(runs: Amount, rewards: Amount) -> Amount:
    """Mean reward, held down so that one lucky run does not outrank a long record."""
    return (rewards + 0.5) / (runs + 2)


def known_paths(evidence: Evidence, question: Question) -> list[Path]:
    """The allowed paths with the best records, those most run, and those first seen most lately."""
    paths, tallies, total = list(evidence.paths), evidence.paths.values(), evidence.total
    runs = np.array([tally.runs for tally in tallies])
    merits = merit_of(runs, np.array([tally.reward for tally in tallies]))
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
