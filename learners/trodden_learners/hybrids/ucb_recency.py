"""Discounted UCB: UCB1 on counts that fade (Garivier and Moulines, 2011)."""

from pydantic import Field

from trodden_learners.algorithms.recency import DecayParams, FadingLearner
from trodden_learners.algorithms.ucb import UcbParams, ucb_answer
from trodden_learners.core.learner import Answer, Question
from trodden_learners.core.space import Menu


class UcbRecencyParams(UcbParams, DecayParams):
    # Faded counts stay small, so at its parents' defaults the bonus would drown the means.
    c: float = Field(0.25, ge=0, le=100, description=UcbParams.model_fields["c"].description)
    decay: float = Field(0.995, gt=0, le=1, description=DecayParams.model_fields["decay"].description)


class UcbRecency(FadingLearner[UcbRecencyParams]):
    name = "ucb+recency"
    summary = "UCB on counts that fade, so that it follows change."
    params_type = UcbRecencyParams

    def weigh(self, menu: Menu, question: Question) -> Answer:
        weights, rewards = self.records(menu, question)
        penalties = self.evidence.penalties(menu.paths, len(question.done))
        return ucb_answer(menu, weights, rewards, penalties, float(weights.sum()), self.params.c)
