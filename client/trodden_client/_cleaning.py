"""Fitting the caller's data to the server's limits, so that one odd value costs no run and no report."""

import hashlib
import math
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date
from enum import Enum
from pathlib import PurePath
from typing import Any, SupportsIndex
from uuid import UUID

from trodden_client._warnings import Warnings

NAME = 200
CONTEXT_KEYS = 256
CONTEXT_TEXT = 2000
TEXT = 100_000
EMBEDDING = 4096
ERROR_TEXT = 500
AMOUNT = 1e12
ATTEMPTS = 10
TRIED = 32

Path = tuple[str, ...]
Scalar = str | float | bool


def nfc(name: str) -> str:
    """The spelling in which the server gives names back."""
    return unicodedata.normalize("NFC", name)


def names(given: Iterable[str], field: str) -> Path:
    listed = None if isinstance(given, str) else tuple(given)
    if listed is None or not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{field} should be a list of step names, such as ['fetch', 'parse'], not {given!r}")
    return tuple(map(nfc, listed))


def text(given: str, limit: int) -> str:
    return given[:limit].replace("\0", "\ufffd").encode(errors="replace").decode()


def request_text(given: object, warnings: Warnings) -> str | None:
    if not isinstance(given, str):
        if given is not None:
            warnings.warn("Trodden left out a text, which should be a string, not %s.", type(given).__name__)
        return None
    # The server reads both ends of a long one.
    return text(given if len(given) <= TEXT else given[: TEXT // 2] + given[-TEXT // 2 :], TEXT) or None


def embedding(given: Iterable[object] | None, warnings: Warnings) -> tuple[float, ...] | None:
    if given is None:
        return None
    read = list(map(_number, given)) if isinstance(given, Iterable) else []
    numbers = tuple(number for number in read if number is not None)
    if 0 < len(numbers) == len(read) <= EMBEDDING:
        return numbers
    warnings.warn("Trodden left out an embedding, which should be 1 to %d finite numbers.", EMBEDDING)
    return None


def error_text(given: str) -> str:
    # The server takes one line as the whole error, so the kind and the message share one.
    return text(" ".join(given[: 10 * ERROR_TEXT].split()), ERROR_TEXT)


def _is_name(name: str) -> bool:
    return bool(name.strip()) and name.isprintable() and len(nfc(name)) <= NAME


def user(given: object) -> str | None:
    """One that is not a name becomes a digest, which still tells users apart."""
    name = "" if given is None else str(given)
    if not name.strip():
        return None
    return name if _is_name(name) else hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()


job = user


def position_or_name(given: object) -> int | str | None:
    if given is None:
        return None
    return given.__index__() if isinstance(given, SupportsIndex) else str(given)


def _number(given: Any) -> float | None:
    try:
        number = float(given)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def amount(given: object, field: str, warnings: Warnings, most: float = AMOUNT) -> float | None:
    if given is None:
        return None
    number = _number(given)
    if number is None or not 0 <= number <= most:
        warnings.warn("Trodden left out a report's %s, which should be a number from 0 to %g.", field, most)
        return None
    return number


def _scalar(value: Any) -> Scalar | None:
    if isinstance(value, Enum):
        value = value.value
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        # A NumPy scalar.
        value = value.item()
    if isinstance(value, str | UUID | PurePath | date):
        return text(str(value), CONTEXT_TEXT)
    number = None if hasattr(value, "__len__") else _number(value)
    return value if number is not None and isinstance(value, int) else number


def context(given: Mapping[str, object] | None, warnings: Warnings) -> dict[str, Scalar]:
    cleaned: dict[str, Scalar] = {}
    for key, value in (given or {}).items():
        if value is None:
            continue
        name, scalar = str(key), _scalar(value)
        if scalar is not None and _is_name(name) and len(cleaned) < CONTEXT_KEYS:
            cleaned[name] = scalar
        else:
            warnings.warn(
                "Trodden left %.60r out of a context, which takes up to %d named strings, finite numbers "
                "and booleans.",
                name,
                CONTEXT_KEYS,
            )
    return cleaned
