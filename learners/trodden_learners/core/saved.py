"""A declared format for learned state, as JSON values and NumPy arrays."""

import sys
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice
from types import UnionType
from typing import Any, ClassVar, get_args, get_origin

import numpy as np

from trodden_learners.core.run import shared_name

# A container's size is judged from this many entries at each end.
SAMPLED = 3


class Array:
    """The kind of an array. Within one part, axes that have the same name have the same length."""

    def __init__(self, dtype: type, *axes: str) -> None:
        self.dtype, self.axes = np.dtype(dtype), axes


class Saved:
    """A part of a learner's state. It is loaded without a call to its constructor.

    `stored` gives each stored name its kind: an `Array`, a `Saved` class, or a type built from `int`,
    `float`, `bool`, `str`, `None`, `|`, `tuple`, `list`, `deque` and `dict`. Stored names are the format, so
    they outlive the attributes' names: after a rename, `renamed` leads from the one to the other. `added`
    has a value for each field that older states lack.
    """

    stored: ClassVar[Mapping[str, Any]] = {}
    renamed: ClassVar[Mapping[str, str]] = {}
    added: ClassVar[Mapping[str, Any]] = {}

    def restore(self) -> None:
        """Called after loading, to set the attributes that are not stored."""

    def stored_values(self) -> dict[str, Any]:
        return {name: getattr(self, self.renamed.get(name, name)) for name in self.stored}


def dump_fields(part: Saved, arrays: dict[str, Any]) -> dict[str, Any]:
    """The stored fields as JSON values. Copies of their arrays go into `arrays`."""
    return {name: _packed(value, arrays) for name, value in part.stored_values().items()}


def load_fields(part: Saved, fields: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Raises ValueError, and leaves the part as it was, unless every field is there and of its kind."""
    values, lengths = {}, dict[str, int]()
    for name, kind in part.stored.items():
        try:
            given = (
                _packed(part.added[name], {}) if name in part.added and name not in fields else fields[name]
            )
            value = values[part.renamed.get(name, name)] = _reader(kind)(given, arrays)
            for axis, length in zip(kind.axes, value.shape, strict=True) if isinstance(kind, Array) else ():
                if lengths.setdefault(axis, length) != length:
                    raise ValueError(f"has {length} {axis}, not {lengths[axis]}")
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        except (LookupError, TypeError):
            raise ValueError(f"{name}: missing, or not of the declared kind") from None
    for attribute, value in values.items():
        setattr(part, attribute, value)
    part.restore()


def _packed(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, tuple):
        return [item if type(item) is str else _packed(item, arrays) for item in value]
    if isinstance(value, (list, deque)):
        return {"list": [_packed(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"items": [[_packed(key, arrays), _packed(item, arrays)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value.copy()
        return {"array": name}
    if isinstance(value, Saved):
        return {"parts": dump_fields(value, arrays)}
    return value.item() if isinstance(value, np.generic) else value


Reader = Callable[[Any, Mapping[str, Any]], Any]


@cache
def _reader(kind: Any) -> Reader:
    """What turns a packed value of this kind back, or raises."""
    origin, arguments = get_origin(kind), get_args(kind)
    readers = [_reader(each) for each in arguments if each is not ...]

    def scalar(value: Any, _: Mapping[str, Any]) -> Any:
        if type(value) is not (kind or type(None)) and not (kind is float and type(value) is int):
            raise TypeError
        # Names of steps recur all through a state.
        return shared_name(value) if isinstance(value, str) else value

    def array(value: Any, arrays: Mapping[str, Any]) -> Any:
        found = np.array(arrays[value["array"]])
        if (found.dtype, found.ndim) != (kind.dtype, len(kind.axes)):
            raise TypeError
        return found

    def part(value: Any, arrays: Mapping[str, Any]) -> Any:
        made = object.__new__(kind)
        load_fields(made, value["parts"], arrays)
        return made

    def union(value: Any, arrays: Mapping[str, Any]) -> Any:
        for read in readers[:-1]:
            try:
                return read(value, arrays)
            except (LookupError, TypeError):
                continue
        return readers[-1](value, arrays)

    def row(value: Any, arrays: Mapping[str, Any]) -> Any:
        each = readers * len(value) if ... in arguments else readers
        if type(value) is not list or len(value) != len(each):
            raise TypeError
        return tuple([read(item, arrays) for read, item in zip(each, value, strict=True)])

    def sequence(value: Any, arrays: Mapping[str, Any]) -> Any:
        return origin(readers[0](item, arrays) for item in _listed(value["list"]))

    def table(value: Any, arrays: Mapping[str, Any]) -> Any:
        return {readers[0](key, arrays): readers[1](item, arrays) for key, item in _listed(value["items"])}

    if origin:
        return {UnionType: union, tuple: row, list: sequence, deque: sequence, dict: table}[origin]
    if isinstance(kind, Array):
        return array
    return part if kind and issubclass(kind, Saved) else scalar


def _listed(value: Any) -> list[Any]:
    if type(value) is not list:
        raise TypeError
    return value


def size_of(value: Any) -> int:
    """About how many bytes a value holds. Long containers are sampled, so that asking is cheap."""
    if isinstance(value, str):
        # Most strings are shared, so their headers are left out.
        return len(value)
    if value is None or (isinstance(value, int) and value <= 256):
        return 0
    if type(value) is tuple and all(type(item) is str for item in value[:SAMPLED]):
        # A path, which the shared evidence holds anyway.
        return 0
    if isinstance(value, np.ndarray):
        return value.nbytes + 128
    size = sys.getsizeof(value)
    if isinstance(value, dict):
        return size + _size_of_items(value.keys()) + _size_of_items(value.values())
    if isinstance(value, (tuple, list, deque)):
        return size + _size_of_items(value)
    names = getattr(value, "__dict__", None) or getattr(value, "__slots__", ())
    return size + sum(size_of(getattr(value, name)) for name in names)


def _size_of_items(items: Any) -> int:
    if len(items) <= 4 * SAMPLED:
        return sum(map(size_of, items))
    sample = (*islice(items, SAMPLED), *islice(reversed(items), SAMPLED))
    return sum(map(size_of, sample)) * len(items) // len(sample)
