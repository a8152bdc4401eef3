"""What is true of a whole run: its context, user and text."""

import math
from functools import lru_cache

from trodden_learners.advice.states import Feature, Request
from trodden_learners.core.run import Context, Floats
from trodden_learners.features.encoder import CATEGORY, COARSE_VALUES, USER, Encoder
from trodden_learners.features.text import OWN, VECTOR, unpacked

# Up to so many keys may each matter in full. Among more, each is expected to matter less.
TELLING_KEYS = 4
# Only keys with few values are paired with a run's progress. The pairs of others would crowd out the steps.
PAIRED = 8


def request_features(encoder: Encoder, row: Floats, context: Context) -> Request:
    """`row` is what the encoder made of the request."""
    features: dict[Feature, float] = {}
    keys = sum(not key.startswith(OWN) for key in context)
    scale, cells = math.sqrt(TELLING_KEYS / max(keys, TELLING_KEYS)), row.tolist()
    for (sort, key, value), at in encoder.columns.items():
        if not cells[at]:
            continue
        if key.startswith(OWN):
            features["topic", sort, key, str(value)] = cells[at]
        else:
            features["context" if sort in (CATEGORY, USER) else "number", sort, key, str(value)] = (
                cells[at] * scale
            )
    if VECTOR in context:
        # A few topics cannot tell which of many tools a request calls for, so habits read the whole vector.
        name, _, packed = str(context[VECTOR]).rpartition(" ")
        vector = zip(_dimensions(name, len(packed)), unpacked(packed).tolist(), strict=True)
        features |= {dimension: value for dimension, value in vector if value}
    values = [feature[1:] for feature in features if feature[0] == "context"]
    paired = [value for value in values if encoder.values_held[value[0], value[1]] <= COARSE_VALUES]
    return Request(features, paired[:PAIRED])


@lru_cache(maxsize=8)
def _dimensions(encoder: str, size: int) -> list[Feature]:
    return [("text", f"{encoder}/{size}/{at}") for at in range(size)]
