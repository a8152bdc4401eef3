"""The contextual model, given each user's ALS factors as further context."""

from collections.abc import Callable
from typing import Any

from trodden_learners.algorithms.contextual import USER, Contextual, ContextualParams
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Context, Floats
from trodden_learners.models.factors import FactorParams, Factors, factor_job, shown_factors, unit
from trodden_learners.models.features import OWN
from trodden_learners.models.linear_model import Example, LinearModel


class ContextualCollaborativeParams(ContextualParams, FactorParams):
    pass


def with_factors(situation: Context, direction: Floats) -> Context:
    if not direction.any():
        return situation
    factors = {f"{OWN}user's factor {number}": value for number, value in enumerate(direction.tolist(), 1)}
    return {**situation, **factors}


class FactoredModel(LinearModel):
    """Factors mean something only to the model that was fitted on them, so the two are kept together."""

    def __init__(self, examples: list[Example], max_features: int, factors: Factors) -> None:
        def enriched(example: Example) -> Example:
            user = example.context.get(USER)
            row = factors.users.get(user) if isinstance(user, str) else None
            if row is None:
                return example
            return example._replace(context=with_factors(example.context, unit(factors.user_vectors[row])))

        super().__init__([enriched(example) for example in examples], max_features)
        self.factors = factors


class ContextualCollaborative(Contextual[ContextualCollaborativeParams]):
    name = "contextual+collaborative"
    summary = "Learns which path suits which context, and which kind of user."
    params_type = ContextualCollaborativeParams

    @property
    def factors(self) -> Factors | None:
        return self.model.factors if isinstance(self.model, FactoredModel) else None

    def job(self) -> Callable[[], LinearModel | None]:
        gathered, factorise, limit = (
            self.gather(),
            factor_job(self.evidence, self.params),
            self.params.features,
        )

        def work() -> LinearModel | None:
            if not (examples := gathered()):
                return None
            factors = factorise()
            return (
                LinearModel(examples, limit) if factors is None else FactoredModel(examples, limit, factors)
            )

        return work

    def enriched(self, situation: Context) -> Context:
        # Only a fitted model has factors, and none is fitted while the learner is still being built.
        user, factors = situation.get(USER), self.factors
        if factors is None or not isinstance(user, str):
            return situation
        return with_factors(situation, unit(factors.vector(self.evidence, user)))

    def insight(self, question: Question) -> dict[str, Any]:
        return super().insight(question) | shown_factors(self.factors, self.evidence, question.user)
