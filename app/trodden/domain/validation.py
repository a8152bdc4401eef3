"""Checking input against a schema, with errors that name the field."""

import codecs
from collections.abc import Collection, Sequence
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from trodden.domain import limits
from trodden.domain.errors import Problem, from_faults, invalid
from trodden.domain.json_text import check_size, split

Model = TypeVar("Model", bound=BaseModel)


def parse(body: bytes, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(check_size(body.removeprefix(codecs.BOM_UTF8)) or b"{}")
    except ValidationError as error:
        raise refusal(error, model) from None


def parse_array(body: bytes, model: type[Model]) -> Sequence[Model]:
    """The items of a long array are checked when they are read, so that one at a time is built."""
    if len(body) <= limits.JSON_STRUCTURES:
        return _array(body, model, model)
    outline, texts = split(body, 1, limits.BATCH, _too_many_items())
    try:
        _array(outline, dict, model)
    except Problem as problem:
        # A place in the outline is none in the body.
        problem.detail = problem.detail.partition(" at line ")[0]
        raise
    return _Items(list(map(bytes, texts)), model)


def _array(body: bytes, item: type, model: type[Model]) -> list[Model]:
    try:
        items: list[Model] = _array_of(item).validate_json(body)
    except ValidationError as error:
        raise refusal(error, model) from None
    return items


class _Items(Sequence[Model]):
    def __init__(self, texts: list[bytes], model: type[Model]) -> None:
        self._texts, self._model = texts, model

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, index: Any) -> Any:
        try:
            return parse(self._texts[index], self._model)
        except Problem as problem:
            problem.index = index
            raise


def _too_many_items() -> Problem:
    return invalid("body", f"an array has at most {limits.BATCH:,} items. Send it in parts.")


def validate(fields: Any, model: type[Model]) -> Model:
    """The same checks for data that is already parsed."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise refusal(error, model) from None


def refusal(error: ValidationError, model: type[BaseModel]) -> Problem:
    faults = error.errors(include_url=False, include_input=False)
    if faults[0]["type"] == "too_long" and not faults[0]["loc"]:
        return _too_many_items()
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
