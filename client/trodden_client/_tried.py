"""The attempts that have failed on a job."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from trodden_client import _cleaning as cleaning
from trodden_client._cleaning import Path
from trodden_client._errors import describe

Tried = Iterable[Sequence[str] | Mapping[str, Any]]


class FailedAttempt(NamedTuple):
    path: Path
    # Its position in the path.
    failed_step: int | None = None
    error: str | None = None

    @property
    def ran(self) -> Path:
        """The steps up to the one that failed, or all if none is known to have."""
        return self.path if self.failed_step is None else self.path[: self.failed_step + 1]

    def is_repeated_by(self, path: Path) -> bool:
        """Whether the path would give the failed step the same input again."""
        return path == self.path or (self.failed_step is not None and path[: len(self.ran)] == self.ran)


def failed_steps(tried: Iterable[FailedAttempt]) -> Path:
    return tuple(each.path[each.failed_step] for each in tried if each.failed_step is not None)


def as_sent(tried: Sequence[FailedAttempt]) -> list[dict[str, Any]]:
    return [each._asdict() for each in tried[-cleaning.TRIED :]]


def read_tried(given: Tried | None) -> tuple[FailedAttempt, ...]:
    return tuple(_read_attempt(each if isinstance(each, Mapping) else {"path": each}) for each in given or ())


def _read_attempt(given: Mapping[str, Any]) -> FailedAttempt:
    if "path" not in given or not given.keys() <= set(FailedAttempt._fields):
        raise TypeError(
            f"an attempt in `tried` has `path`, and may have `failed_step` and `error`, not {list(given)}"
        )
    path = cleaning.names(given["path"], "each path in `tried`")
    step = cleaning.position_or_name(given.get("failed_step"))
    if isinstance(step, str) and path.count(cleaning.nfc(step)) == 1:
        step = path.index(cleaning.nfc(step))
    if isinstance(step, str) or not (step is None or 0 <= step < len(path)):
        raise ValueError(
            f"`failed_step` in `tried` is {step!r}. Give a name that occurs once in {list(path)}, "
            "or a position from 0."
        )
    error = given.get("error") or ""
    words = describe(error) if isinstance(error, BaseException) else str(error)
    return FailedAttempt(path, step, cleaning.error_text(words) or None)
