"""Discounted UCB."""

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
    """UCB1 on counts that fade, so a path that failed long ago earns its bonus back (Garivier and Moulines,
    2011, On Upper-Confidence Bound Policies for Switching Bandit Problems).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("ucb+recency", listed([("ocr",), ("parse",)]))
    >>> for step, worked in [("ocr", False)] * 20 + [("parse", True)] * 1000:
    ...     simulation.report(Run.of((step,), worked))
    >>> simulation.choose()
    ('ocr',)
    """

    name = "ucb+recency"
    summary = "UCB on counts that fade, so that it follows change."
    params_type = UcbRecencyParams

    def weigh(self, menu: Menu, question: Question) -> Answer:
        weights, rewards = self.records(menu, question)
        penalties = self.evidence.penalties(menu.paths, len(question.done))
        return ucb_answer(menu, weights, rewards, penalties, float(weights.sum()), self.params.c)
