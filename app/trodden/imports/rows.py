"""What every file format is read into."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    # Where a person would look for it, such as "line 12".
    place: str
    # An outcome, or an export's record of a task or a block, with the API's field names.
    fields: dict[str, Any]
    # The fields that have no part in the id of a row that lacks one.
    unkeyed: tuple[str, ...] = ()


class BadRow(NamedTuple):
    place: str
    cause: str


class Unreadable(Exception):
    """The file as a whole cannot be read, or not without guessing. Says why, and what settles it."""
