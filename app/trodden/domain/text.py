"""The features of a request's text or embedding, as an outcome holds them."""

from collections.abc import Collection, Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from trodden.domain import limits
from trodden.domain.fields import Json, Schema, check_text
from trodden_learners.features.text import MAX_SIZE, TextFeatures, packed

# With its size, this names the encoder of a caller's own vectors.
_EMBEDDING = "embedding-"

Text = Annotated[
    str,
    Field(max_length=limits.TEXT, description="The request in the user's words. See `keep_text`."),
    AfterValidator(check_text),
]
Embedding = Annotated[
    list[float],
    Field(
        min_length=1,
        max_length=limits.EMBEDDING,
        fail_fast=True,
        description="The caller's own vector for the request, of one length in a task.",
    ),
]


class StoredFeatures(Schema):
    length: int | None = Field(None, ge=1, le=limits.TEXT, description="Of the text, in characters.")
    encoder: str | None = Field(
        None, pattern=r"^[a-z]{1,20}-[0-9a-z]{1,20}$", description="What made `vector`."
    )
    vector: str | None = Field(None, max_length=MAX_SIZE, pattern=r"^[0-9A-Za-z_]+$")

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.encoder is None) != (self.vector is None):
            raise ValueError("`encoder` and `vector` go together")
        return self


def embedding_features(embedding: Sequence[float], text: str | None) -> TextFeatures:
    length: TextFeatures = {"length": len(text)} if text else {}
    return length | {"encoder": f"{_EMBEDDING}{len(embedding)}", "vector": packed(embedding)}


def embedding_size(outcome: Json) -> int | None:
    """Of the caller's own vector, if the outcome had one."""
    return _size(outcome["text_features"]) if "text_features" in outcome else None


def revised(old: TextFeatures, new: TextFeatures, removed: Collection[str] = ()) -> TextFeatures:
    """With a new text or embedding, and without the `removed` one. An embedding outranks a text's vector."""
    features = old.copy()
    if "text" in removed:
        features.pop("length", None)
    if ("embedding" if _size(old) else "text") in removed:
        features.pop("encoder", None)
        features.pop("vector", None)
    if _size(features) and not _size(new):
        new = {"length": new["length"]} if "length" in new else {}
    return features | new


def _size(features: TextFeatures) -> int | None:
    size = features.get("encoder", "").removeprefix(_EMBEDDING)
    return int(size) if size.isdigit() else None
