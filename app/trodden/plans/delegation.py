"""The answer about delegation drift."""

from trodden.domain.fields import Json
from trodden.plans.requests import DelegationRequest
from trodden_learners.plans.delegation import Chain

NOTE = (
    "HORI, the Human Operational Relevance Index, is a what-if score with arbitrary weights. "
    "It is no measure of safety."
)


def delegation(request: DelegationRequest) -> Json:
    inputs = request.model_dump()
    chain = Chain(**inputs)
    members, edges = chain.network()
    generations = [
        {"generation": n, "retention": chain.retention_at(n), "divergence": chain.divergence_at(n)}
        for n in range(chain.generations + 1)
    ]
    return {
        "retention": generations[-1]["retention"],
        "divergence": generations[-1]["divergence"],
        "hori": chain.hori,
        "note": NOTE,
        "inputs": inputs,
        "by_generation": generations,
        "network": {"nodes": [member._asdict() for member in members], "edges": edges},
    }
