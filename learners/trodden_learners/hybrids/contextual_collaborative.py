"""The contextual model, given each user's ALS factors as further context."""

from typing import Any

import numpy as np

from trodden_learners.algorithms.contextual import Contextual, ContextualParams, ModelBuilder
from trodden_learners.core.learner import Question
from trodden_learners.features.encoder import OWN, RANK, Column
from trodden_learners.features.window import Feature, KeptRun
from trodden_learners.models.factors import FactorParams, Factors, factor_job, shown_factors, unit
from trodden_learners.models.linear_model import Example, LinearModel


class ContextualCollaborativeParams(ContextualParams, FactorParams):
    pass


def factor_column(number: int) -> Column:
    return RANK, f"{OWN}user's factor {number + 1}", ""


class FactoredModel(LinearModel):
    """Factors mean something only to the model that was fitted on them, so the two are kept together."""

    def __init__(
        self,
        examples: list[Example],
        kept: list[KeptRun],
        features: list[Feature],
        limit: int,
        factors: Factors,
    ) -> None:
        users = np.array([factors.users.get(run.user or "", -1) for run in kept], np.intp)
        rows = np.flatnonzero(users >= 0)
        by_factor = unit(factors.user_vectors)[users[rows]].T
        added = [Feature(factor_column(number), rows, values) for number, values in enumerate(by_factor)]
        super().__init__(examples, features + added, limit)
        self.factors = factors


class ContextualCollaborative(Contextual[ContextualCollaborativeParams]):
    """`contextual`, whose context also holds the direction of the user's ALS vector, so that what suits one
    user carries over to like users.

    >>> from dataclasses import replace
    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("contextual+collaborative", listed([("sql",), ("chart",)]))
    >>> for user, suits in [("ada", "sql"), ("bob", "chart")] * 10:
    ...     for step in ("sql", "chart"):
    ...         simulation.report(replace(Run.of((step,), step == suits), user=user))
    >>> simulation.choose(user="ada"), simulation.choose(user="bob")
    (('sql',), ('chart',))
    """

    name = "contextual+collaborative"
    summary = "Learns which path suits which context, and which kind of user."
    params_type = ContextualCollaborativeParams

    @property
    def factors(self) -> Factors | None:
        return self.model.factors if isinstance(self.model, FactoredModel) else None

    def model_builder(self) -> ModelBuilder:
        factorise, limit = factor_job(self.evidence, self.params), self.params.features

        def build(examples: list[Example], kept: list[KeptRun], features: list[Feature]) -> LinearModel:
            if (factors := factorise()) is None:
                return LinearModel(examples, features, limit)
            return FactoredModel(examples, kept, features, limit, factors)

        return build

    def user_features(self, user: str | None) -> dict[Column, float]:
        # Only a fitted model has factors, and none is fitted while the learner is still being built.
        if self.factors is None or user is None:
            return {}
        direction = unit(self.factors.vector(self.evidence, user)).tolist()
        return {factor_column(number): value for number, value in enumerate(direction)}

    def insight(self, question: Question) -> dict[str, Any]:
        return super().insight(question) | shown_factors(self.factors, self.evidence, question.user)
