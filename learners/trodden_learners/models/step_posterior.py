"""The shared step model, with its doubt, remembered for the length of one answer."""

import math
from collections.abc import Sequence

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Question, share_best
from trodden_learners.core.run import EDGE, Floats, Path
from trodden_learners.core.space import Menu
from trodden_learners.models.step_model import step_belief, step_chance, value_given_chain

# However well its steps are known, a path may differ from their product by about this much.
PATH_DOUBT = 0.07
RUN_VARIANCE = 0.2


class StepPosterior:
    def __init__(self, evidence: Evidence, question: Question, optimism: float = 0.0) -> None:
        self.evidence, self.done = evidence, len(question.done)
        # It grows slowly, so that an unlucky start is never final.
        self.optimism = optimism * math.sqrt(math.log(evidence.total.runs + 3))
        self._moves: dict[tuple[str, str], tuple[float, float]] = {}
        self._beliefs: dict[Path, tuple[float, float]] = {}

    def move(self, before: str, step: str) -> tuple[float, float]:
        """The chance of getting past the step, and that chance's variance over its square."""
        known = self._moves.get((before, step))
        if known is None:
            passed, stopped = step_belief(self.evidence, step)
            doubt = stopped / (passed * (passed + stopped + 1))
            known = self._moves[before, step] = step_chance(self.evidence, before, step), doubt
        return known

    def appeal(self, before: str, step: str) -> float:
        """A hopeful score for one move. Zero is a step that is free and never fails."""
        chance, doubt = self.move(before, step)
        return math.log(chance * (1 + self.optimism * math.sqrt(doubt))) - self.evidence.step_penalty(step)

    def chain(self, path: Path, start: int) -> tuple[float, float]:
        """`move` for all the steps from `start` on."""
        chance, doubt, before = 1.0, 0.0, path[start - 1] if start else EDGE
        for step in path[start:]:
            own_chance, own_doubt = self._moves.get((before, step)) or self.move(before, step)
            chance, doubt, before = chance * own_chance, doubt + own_doubt, step
        return chance, doubt

    def belief(self, path: Path) -> tuple[float, float]:
        """The path's expected value and its standard deviation."""
        known = self._beliefs.get(path)
        if known is None:
            chance, doubt = self.chain(path, self.done)
            record = self.evidence.record(path, self.done)
            variance = (chance * chance * doubt if path else RUN_VARIANCE) + PATH_DOUBT**2
            value = value_given_chain(self.evidence, path, self.done, chance, record)
            known = self._beliefs[path] = value, (1 / variance + record.runs / RUN_VARIANCE) ** -0.5
        return known

    def promise(self, path: Path) -> float:
        value, deviation = self.belief(path)
        return value + self.optimism * deviation

    def beliefs(self, paths: Sequence[Path]) -> tuple[Floats, Floats]:
        table = np.array([self.belief(path) for path in paths])
        return table[:, 0], table[:, 1]

    def verdict(self, found: Sequence[Path], winner: Path, search: str) -> Answer:
        """All the chance to a search's winner, and to the paths that the model cannot tell from it."""
        menu = Menu(found)
        values, deviations = self.beliefs(menu.paths)
        at = menu.index[winner]
        chances = share_best(-abs(values - values[at]) - abs(deviations - deviations[at]))

        def reason(position: int) -> str:
            if self.evidence.record(menu.paths[position], self.done).runs:
                return f"{search} found no path that promises more"
            return f"{search} found that it promises most"

        return Answer(menu, chances, values, reason)
