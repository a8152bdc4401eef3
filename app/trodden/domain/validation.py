"""Checking input against a schema, with errors that name the field."""

import codecs
from collections.abc import Collection
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from trodden.domain import limits
from trodden.domain.errors import Problem, from_faults, invalid

Model = TypeVar("Model", bound=BaseModel)


def parse(body: bytes, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(body.removeprefix(codecs.BOM_UTF8) or b"{}")
    except ValidationError as error:
        raise refusal(error, model) from None


def parse_array(body: bytes, model: type[Model]) -> list[Model]:
    try:
        items: list[Model] = _array_of(model).validate_json(body)
    except ValidationError as error:
        raise refusal(error, model) from None
    return items


def validate(fields: Any, model: type[Model]) -> Model:
    """The same checks for data that is already parsed."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise refusal(error, model) from None


def refusal(error: ValidationError, model: type[BaseModel]) -> Problem:
    faults = error.errors(include_url=False, include_input=False)
    if faults[0]["type"] == "too_long" and not faults[0]["loc"]:
        return invalid("body", f"an array has at most {limits.BATCH:,} items. Send it in parts.")
    unknown = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    return from_faults(faults, _fields_at(model, unknown["loc"][:-1]))


def _fields_at(model: type[BaseModel], location: tuple[str | int, ...]) -> Collection[str]:
    """The fields of the object at this place in a body, to match a misspelt one against."""
    for name in location:
        if name in model.model_fields:
            kinds: list[Any] = [model.model_fields[str(name)].annotation]
            while kinds and not (isinstance(kinds[0], type) and issubclass(kinds[0], BaseModel)):
                kinds = [*kinds[1:], *get_args(kinds[0])]
            model = kinds[0] if kinds else model
    return model.model_fields


@cache
def _array_of(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[list[model], Field(max_length=limits.BATCH, fail_fast=True)])
