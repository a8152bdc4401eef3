"""The shared step model, with its variance, remembered for the length of one answer."""

import heapq
import math
from collections.abc import Mapping, Sequence

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Question, share_best
from trodden_learners.core.run import EDGE, Floats, Path
from trodden_learners.core.space import MAX_MENU, Menu
from trodden_learners.models.shortlist import UNPROVEN_REASON, known_paths, unproven_share
from trodden_learners.models.step_model import step_belief, step_chance, value_given_chain

# However well its steps are known, a path may differ from their product by about this much.
PATH_DEVIATION = 0.07
RUN_VARIANCE = 0.2


class StepPosterior:
    def __init__(self, evidence: Evidence, question: Question, optimism: float = 0.0) -> None:
        self.evidence, self.question, self.done = evidence, question, len(question.done)
        # It grows slowly, so that an unlucky start is never final.
        self.optimism = optimism * math.sqrt(math.log(evidence.total.runs + 3))
        self._moves: dict[tuple[str, str], tuple[float, float]] = {}
        self._beliefs: dict[Path, tuple[float, float]] = {}

    def move(self, before: str, step: str) -> tuple[float, float]:
        """The chance of getting past the step, and its spread: its variance over its square."""
        known = self._moves.get((before, step))
        if known is None:
            passed, stopped = step_belief(self.evidence, step)
            spread = stopped / (passed * (passed + stopped + 1))
            known = self._moves[before, step] = step_chance(self.evidence, before, step), spread
        return known

    def move_score(self, before: str, step: str) -> float:
        """An optimistic score for one move. Zero is a step that is free and never fails."""
        chance, spread = self.move(before, step)
        return math.log(chance * (1 + self.optimism * math.sqrt(spread))) - self.evidence.step_penalty(step)

    def chain(self, path: Path, start: int) -> tuple[float, float]:
        """`move` for all the steps from `start` on."""
        chance, spread, before = 1.0, 0.0, path[start - 1] if start else EDGE
        for step in path[start:]:
            own_chance, own_spread = self._moves.get((before, step)) or self.move(before, step)
            chance, spread, before = chance * own_chance, spread + own_spread, step
        return chance, spread

    def belief(self, path: Path) -> tuple[float, float]:
        """The path's expected value and its standard deviation."""
        known = self._beliefs.get(path)
        if known is None:
            chance, spread = self.chain(path, self.done)
            record = self.evidence.record(path, self.done)
            variance = (chance * chance * spread if path else RUN_VARIANCE) + PATH_DEVIATION**2
            value = value_given_chain(self.evidence, path, self.done, chance, record)
            known = self._beliefs[path] = value, (1 / variance + record.runs / RUN_VARIANCE) ** -0.5
        return known

    def upper_bound(self, path: Path) -> float:
        value, deviation = self.belief(path)
        return value + self.optimism * deviation

    def beliefs(self, paths: Sequence[Path]) -> tuple[Floats, Floats]:
        table = np.array([self.belief(path) for path in paths])
        return table[:, 0], table[:, 1]

    def answer(self, found: Mapping[Path, float], winner: Path, search: str) -> Answer:
        """All the chance to a search's winner, and to the paths that neither its scores nor the model can
        tell from it. With too many steps to try them all, a winner that has an unproven one is rationed."""
        fallback = self._fallback(winner)
        menu = Menu([*found, *fallback])
        values, deviations = self.beliefs(menu.paths)
        at = menu.index[winner]
        level = [found.get(path, -math.inf) >= found[winner] - 1e-9 for path in menu.paths]
        chances = share_best(
            np.where(level, -abs(values - values[at]) - abs(deviations - deviations[at]), -np.inf)
        )
        share = unproven_share(self.evidence.total.runs)
        for path in fallback:
            chances *= share
            chances[menu.index[path]] += 1 - share

        def reason(position: int) -> str:
            if menu.paths[position] in fallback:
                return "no path of proven steps could plausibly do better"
            if fallback:
                return UNPROVEN_REASON.format(share)
            if self.evidence.record(menu.paths[position], self.done).runs:
                return f"{search} found no path that could plausibly do better"
            return f"{search} found that it could plausibly do best"

        return Answer(menu, chances, values, reason)

    def _fallback(self, winner: Path) -> list[Path]:
        """The best known path of steps that have all worked, if the winner must share with one."""
        steps = self.evidence.steps

        def proven(path: Path) -> bool:
            return all(
                step in steps and steps[step].runs > steps[step].failures for step in path[self.done :]
            )

        if len(self.question.space.steps) <= MAX_MENU or proven(winner):
            return []
        return heapq.nlargest(1, filter(proven, known_paths(self.evidence, self.question)), self.upper_bound)
