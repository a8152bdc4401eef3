"""A request's text as compact features, and those features as keys of a context."""

import string
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from trodden_learners.core.run import Context, Floats
from trodden_learners.features import words

# Begins the keys that callers do not give. Theirs are printable, so none can clash.
OWN = "\0"
# A number of characters; and an encoder's name, a space and a packed vector.
LENGTH, VECTOR = OWN + "length", OWN + "vector"
MAX_SIZE = 512
# A packed vector has one of these for each number, from the least to the greatest.
LEVELS = (string.ascii_uppercase + string.digits + "_" + string.ascii_lowercase).encode()
_MIDDLE = len(LEVELS) // 2
_TO_CHARACTERS = bytes.maketrans(bytes(range(len(LEVELS))), LEVELS)
_TO_LEVELS = bytes.maketrans(LEVELS, bytes(range(len(LEVELS))))
# Fixed for good, since stored vectors were folded with them.
_FOLDING_SIGNS = 1.0 - 2 * (np.arange(4096, dtype=np.int64) ** 2 * 2654435761 >> 20 & 1)


class TextFeatures(TypedDict, total=False):
    """`length` is missing where only an embedding was given."""

    length: int
    encoder: str
    vector: str


def features_of(text: str) -> TextFeatures:
    """By the default encoder."""
    return {"length": len(text), "encoder": words.NAME, "vector": packed(words.hashed(text))} if text else {}


def with_features(context: Context, features: TextFeatures | None) -> Context:
    """The context as learners see it."""
    if not features:
        return context
    seen = dict(context)
    if "length" in features:
        seen[LENGTH] = features["length"]
    if "vector" in features:
        seen[VECTOR] = f"{features['encoder']} {features['vector']}"
    return seen


def with_text(context: Context, text: str | None) -> Context:
    return with_features(context, features_of(text or ""))


def packed(numbers: Floats | Sequence[float]) -> str:
    """A vector's direction. A long one is folded up with random signs, which about keeps angles."""
    vector = _scaled(np.asarray(numbers, np.float64))
    if len(vector) > MAX_SIZE:
        signs = np.resize(_FOLDING_SIGNS, len(vector))
        vector = _scaled(np.pad(vector * signs, (0, -len(vector) % MAX_SIZE)).reshape(-1, MAX_SIZE).sum(0))
    return (np.rint(vector * _MIDDLE) + _MIDDLE).astype(np.uint8).tobytes().translate(_TO_CHARACTERS).decode()


def unpacked(vector: str) -> Floats:
    """Of length 1, or all zeros."""
    levels = np.frombuffer(vector.encode().translate(_TO_LEVELS), np.uint8) - float(_MIDDLE)
    direction: Floats = levels / max(levels.dot(levels), 1) ** 0.5
    return direction


def _scaled(vector: Floats) -> Floats:
    scaled: Floats = vector / (np.abs(vector).max() or 1)
    return scaled
