"""Times are seconds since 1970 inside, and ISO 8601 in UTC outside."""

from datetime import UTC, datetime
from functools import lru_cache

LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


# The outcomes of a batch share one time.
@lru_cache(maxsize=1)
def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def iso_or_none(seconds: float | None) -> str | None:
    return None if seconds is None else iso(seconds)


@lru_cache(maxsize=1)
def seconds_of(text: str) -> float:
    """A time without a zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("should be an ISO 8601 time, such as 2026-03-01T12:00:00Z") from None
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not 0 <= seconds < LATEST:
        raise ValueError("should be a time between the years 1970 and 9000")
    return seconds
