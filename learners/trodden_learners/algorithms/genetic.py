"""A genetic algorithm whose genes are steps."""

import heapq
from typing import Any

from pydantic import Field

from trodden_learners.core.learner import Answer, Learner, Params, Question
from trodden_learners.core.run import Path
from trodden_learners.models.shortlist import known_paths
from trodden_learners.models.step_posterior import StepPosterior
from trodden_learners.models.variation import Variation

# Longer paths than this get fewer generations, so that an answer's work is bounded.
USUAL_LENGTH = 12


class GeneticParams(Params):
    population: int = Field(48, ge=4, le=128, description="The paths in each generation.")
    generations: int = Field(20, ge=1, le=50, description="The generations bred for each answer.")
    mutation: float = Field(0.05, ge=0, le=1, description="Each step's chance of mutating.")
    optimism: float = Field(0.7, ge=0, le=100, description="The weight of the exploration bonus in fitness.")


class Genetic(Learner[GeneticParams]):
    """Keeps the fitter half of a population of paths, and refills it by crossover and mutation. Fitness is
    the learned step model's upper bound (Holland, 1975, Adaptation in Natural and Artificial Systems). If the
    first generation holds every allowed path, they are just compared.

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import PathSpace
    >>> from trodden_learners.simulation import Simulation
    >>> stages = [[f"{stage}{tool}" for tool in range(8)] for stage in ("fetch", "parse")]
    >>> simulation = Simulation("genetic", PathSpace.of_stages(stages))
    >>> for tool in [*range(8)] * 20:
    ...     simulation.report(Run.of((f"fetch{tool}",), tool == 2))
    ...     simulation.report(Run.of((f"parse{tool}",), tool == 5))
    >>> simulation.choose()
    ('fetch2', 'parse5')
    """

    name = "genetic"
    summary = "Breeds paths from the fittest so far, and so finds ones that were never run."
    params_type = GeneticParams

    def founders(self, question: Question, posterior: StepPosterior) -> list[Path]:
        """The best paths run, and as many again at random."""
        space, size = question.space, self.params.population
        proven = heapq.nlargest(size // 2, known_paths(self.evidence, question), key=posterior.upper_bound)
        if space.menu is not None:
            order = question.rng.permutation(space.size)[:size]
            return proven + [space.menu.paths[position] for position in order]
        return proven + [space.automaton.sample(question.rng) for _ in range(size - len(proven))]

    def evolve(self, question: Question, posterior: StepPosterior) -> tuple[list[Path], str]:
        """The last generation, fittest first, and how it was come by."""
        size = self.params.population

        def ranked(paths: list[Path]) -> list[Path]:
            return sorted(dict.fromkeys(paths), key=posterior.upper_bound, reverse=True)

        population = ranked(self.founders(question, posterior))
        if len(population) == question.space.size:
            return population, "comparing every allowed path, with none left to breed,"
        variation = Variation(question)
        pick, length = variation.random.choice, max(*map(len, population), USUAL_LENGTH)
        for _ in range(max(self.params.generations * USUAL_LENGTH // length, 1)):
            parents = population[: size // 2]
            children = [
                variation.mutated(variation.crossed(pick(parents), pick(parents)), self.params.mutation)
                for _ in range(size - len(parents))
            ]
            population = ranked(parents + children)
        return population, "breeding from the best paths"

    def answer(self, question: Question) -> Answer:
        posterior = StepPosterior(self.evidence, question, self.params.optimism)
        population, method = self.evolve(question, posterior)
        return posterior.answer(
            {path: posterior.upper_bound(path) for path in population}, population[0], method
        )

    def insight(self, question: Question) -> dict[str, Any]:
        shown = super().insight(question)
        posterior = StepPosterior(self.evidence, question, self.params.optimism)
        for row in shown["paths"]:
            row["fitness"] = posterior.upper_bound(tuple(row["path"]))
        return shown
