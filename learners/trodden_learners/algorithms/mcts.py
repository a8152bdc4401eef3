"""Monte Carlo tree search."""

import heapq
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from pydantic import Field

from trodden_learners.core.learner import Answer, Learner, Params, Question
from trodden_learners.core.run import Path
from trodden_learners.models.shortlist import known_paths
from trodden_learners.models.step_posterior import StepPosterior
from trodden_learners.models.tree_search import Guide, TreeSearch

OPENINGS = 4
SHOWN = 20


class MctsParams(Params):
    iterations: int = Field(200, ge=1, le=2000, description="The rollouts for each answer.")
    c: float = Field(0.3, ge=0, le=100, description="The weight of UCB's bonus within the tree.")
    optimism: float = Field(
        0.7, ge=0, le=100, description="The weight of the exploration bonus in a path's value."
    )


P = TypeVar("P", bound=MctsParams)


class Mcts(Learner[P]):
    """Selects by UCB, expands, rolls out on the learned step model, and backs up the best value. So it can
    join steps that never ran together (Kocsis and Szepesvári, 2006, Bandit Based Monte-Carlo Planning).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import PathSpace
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("mcts", PathSpace.of_stages([["fetch", "cache"], ["ocr", "parse"]]))
    >>> for _ in range(20):
    ...     simulation.report(Run.of(("fetch", "ocr"), False, failed_at=1))
    ...     simulation.report(Run.of(("cache", "parse"), False, failed_at=0))
    >>> simulation.choose()
    ('fetch', 'parse')
    """

    name = "mcts"
    summary = "Searches the tree of paths on a model of the steps, and so finds ones that were never run."
    params_type: ClassVar[type[Params]] = MctsParams

    def judges(self, question: Question, posterior: StepPosterior) -> tuple[Callable[[Path], float], Guide]:
        """What a rollout is worth, and advice on which moves to try."""
        return posterior.upper_bound, lambda _: {}

    def search(self, question: Question, posterior: StepPosterior) -> tuple[TreeSearch, Path]:
        value, guide = self.judges(question, posterior)
        search = TreeSearch(question, value, posterior.move_score, self.params.c, guide)
        openings = heapq.nlargest(OPENINGS, dict.fromkeys(known_paths(self.evidence, question)), key=value)
        # A good step may so far have been run only before a bad one, where no opening would reveal it.
        openings.append(question.space.automaton.best(posterior.move_score))
        return search, search.run(self.params.iterations, openings)

    def answer(self, question: Question) -> Answer:
        posterior = StepPosterior(self.evidence, question, self.params.optimism)
        search, winner = self.search(question, posterior)
        return posterior.answer(search.found, winner, "a tree search")

    def insight(self, question: Question) -> dict[str, Any]:
        search, _ = self.search(question, StepPosterior(self.evidence, question, self.params.optimism))
        moves = heapq.nlargest(SHOWN, search.root.children.items(), key=lambda move: move[1].visits)
        return super().insight(question) | {
            "first_moves": [
                {"step": step or None, "visits": node.visits, "value": node.value} for step, node in moves
            ]
        }
