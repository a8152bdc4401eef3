"""Thompson sampling on counts that fade."""

from trodden_learners.algorithms.recency import DecayParams, FadingCounts
from trodden_learners.algorithms.thompson import chances_of_best
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Learner, Params, Question
from trodden_learners.core.run import Run
from trodden_learners.core.shortlist import shortlist


class Auto(Learner[Params]):
    name = "auto"
    summary = "The default."

    def __init__(self, evidence: Evidence, params: Params) -> None:
        super().__init__(evidence, params)
        self.counts = FadingCounts(DecayParams(decay=0.99, age_in="runs"))

    def prime(self, older: Evidence) -> None:
        self.counts.prime(older)

    def observe(self, run: Run) -> None:
        self.counts.observe(run)

    def answer(self, question: Question) -> Answer:
        menu, done = shortlist(self.evidence, question), len(question.done)
        weights, rewards = self.counts.records(menu.paths, done, question.now)
        penalties = self.evidence.penalties(menu.paths, done)
        chances = chances_of_best(rewards + 1, weights - rewards + 1, penalties, question.rng)
        values = (rewards + 1) / (weights + 2) - penalties
        return Answer(
            menu, chances, values, lambda at: f"it has a {chances[at]:.0%} chance of being the best"
        )
