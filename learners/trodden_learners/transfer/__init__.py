"""How a task borrows from the tasks that it links to. See docs/links.md. This is all that a service needs."""

from collections.abc import Sequence
from typing import Any

from trodden_learners.auto import Auto
from trodden_learners.core.learner import Learner
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.transfer.network import (
    MAX_DISTANCE,
    MAX_LINKS,
    MAX_REACHED,
    Listener,
    Member,
    Reached,
    sources_of,
)
from trodden_learners.transfer.prior import TransferPrior
from trodden_learners.transfer.sample import MOST_RUNS, Sample
from trodden_learners.transfer.source import CONTEXTS_AT_ONCE
from trodden_learners.transfer.trust import spectral_radius, weights_of

__all__ = [
    "LINKED_LEARNER",
    "MAX_DISTANCE",
    "MAX_LINKS",
    "MAX_REACHED",
    "REVIEWS_TO_SETTLE",
    "Listener",
    "Member",
    "Reached",
    "Sample",
    "attach_prior",
    "clear_prior",
    "member_of",
    "sources_of",
    "spectral_radius",
    "weights_of",
]

# The name of the learner that lends to linked tasks and borrows from them.
LINKED_LEARNER = Auto.name
# After this many reviews of a source, every sampled run has been scored afresh.
REVIEWS_TO_SETTLE = MOST_RUNS // CONTEXTS_AT_ONCE


def member_of(
    name: str, learner: Learner[Any], traffic: TrafficWindow, links: Sequence[str], listener: Listener | None
) -> Member:
    return Member(name, _linked(learner).model, traffic, links, listener)


def attach_prior(learner: Learner[Any], task: Member, sources: Sequence[Reached]) -> bool:
    """Until the next call, the learner's answers draw on these sources. What it learns does not.

    False if none of them has anything to lend.
    """
    prior = _linked(learner).transfer_prior = TransferPrior.among(task, sources)
    return prior is not None


def clear_prior(learner: Learner[Any]) -> None:
    """Any learner may be given."""
    if isinstance(learner, Auto):
        learner.transfer_prior = None


def _linked(learner: Learner[Any]) -> Auto:
    if not isinstance(learner, Auto):
        raise TypeError(f"only {LINKED_LEARNER} takes part in links, not {learner.name}")
    return learner
