"""New paths from old ones. Each result is a path of the space."""

from collections.abc import Sequence
from random import Random

from trodden_learners.core.learner import Question
from trodden_learners.core.run import Path

# A repair looks at no more than this many of the moves on offer.
MAX_REPAIR_MOVES = 32


class Variation:
    def __init__(self, question: Question) -> None:
        self.automaton, self.done = question.space.automaton, len(question.done)
        # NumPy's generator is slow at single draws.
        self.random = Random(question.seed)
        self._options: dict[int, list[str]] = {}

    def options(self, state: int) -> list[str]:
        if state not in self._options:
            self._options[state] = list(self.automaton.moves[state])
        return self._options[state]

    def crossed(self, mother: Path, father: Path) -> Path:
        """The mother's steps up to one point, and the father's from there."""
        cut = self.random.randint(self.done, min(len(mother), len(father)))
        return self.repaired(mother[:cut] + father[cut:])

    def mutated(self, path: Path, rate: float) -> Path:
        """With chance `rate`, each step is swapped for another, dropped, or given a new one after it."""
        genes, state, changed = [], self.automaton.start, False
        for position, step in enumerate(path):
            following = self.automaton.moves[state][step]
            if position < self.done or self.random.random() >= rate:
                genes.append(step)
            else:
                changed, kind = True, self.random.random()
                if kind < 0.6:
                    genes.append(self.random.choice(self.options(state)))
                elif kind < 0.8 and self.options(following):
                    genes += step, self.random.choice(self.options(following))
            state = following
        return self.repaired(genes) if changed else path

    def repaired(self, genes: Sequence[str]) -> Path:
        """An allowed path that keeps as many of these steps as it easily can."""
        moves, state = self.automaton.moves, self.automaton.start
        path: list[str] = []
        for gene in genes:
            for step in (gene,) if gene in moves[state] else self._way_round(state, gene):
                path.append(step)
                state = moves[state][step]
        while not self.automaton.ends[state]:
            path.append(self.random.choice(self.options(state)))
            state = moves[state][path[-1]]
        return tuple(path)

    def _way_round(self, state: int, gene: str) -> Path:
        """For a step that cannot come next: another that leads to it, else another in its place."""
        moves, options = self.automaton.moves, self.options(state)
        if len(options) > MAX_REPAIR_MOVES:
            options = self.random.sample(options, MAX_REPAIR_MOVES)
        if bridges := [step for step in options if gene in moves[moves[state][step]]]:
            return self.random.choice(bridges), gene
        return (self.random.choice(options),) if options and not self.automaton.ends[state] else ()
