"""Saving the learner's parts as JSON values and NumPy arrays."""

from typing import Any, ClassVar

import numpy as np

# A dictionary's entry with its key, roughly.
ENTRY_BYTES = 120


class Saved:
    """Its state is its attributes, bar those that begin with an underscore, which are caches."""

    by_name: ClassVar[dict[str, type["Saved"]]] = {}

    def __init_subclass__(cls) -> None:
        Saved.by_name[cls.__name__] = cls

    def clear_caches(self) -> None:
        """Set every attribute that is not saved."""

    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def packed(value: Any, arrays: dict[str, Any]) -> Any:
    """The value as JSON. Copies of its arrays go into `arrays`."""
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value.copy()
        return {"array": name}
    if isinstance(value, Saved):
        parts = {name: packed(part, arrays) for name, part in value.state().items()}
        return {"kind": type(value).__name__, "parts": parts}
    if isinstance(value, dict):
        return {"items": [[packed(key, arrays), packed(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list):
        return {"list": [packed(item, arrays) for item in value]}
    if isinstance(value, tuple):
        return [packed(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def unpacked(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(unpacked(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(arrays[value["array"]])
    if "items" in value:
        return {unpacked(key, arrays): unpacked(item, arrays) for key, item in value["items"]}
    if "list" in value:
        return [unpacked(item, arrays) for item in value["list"]]
    made = object.__new__(Saved.by_name[value["kind"]])
    vars(made).update({name: unpacked(part, arrays) for name, part in value["parts"].items()})
    made.clear_caches()
    return made


def size_of(value: Any) -> int:
    """About how many bytes a value holds. Entries of dictionaries are counted, not visited."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, Saved):
        return sum(map(size_of, vars(value).values()))
    return ENTRY_BYTES * len(value) if isinstance(value, dict) else 0
