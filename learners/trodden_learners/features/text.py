"""A request's text as compact features, and those features as keys of a context."""

from typing import TypedDict

from trodden_learners.core.run import Context
from trodden_learners.features.encoder import OWN

LENGTH = OWN + "length"


class TextFeatures(TypedDict, total=False):
    # In characters.
    length: int


def features_of(text: str) -> TextFeatures:
    return {"length": len(text)}


def with_features(context: Context, features: TextFeatures | None) -> Context:
    """The context as learners see it."""
    return {**context, LENGTH: features["length"]} if features else context
