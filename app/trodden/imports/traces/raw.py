"""A span as any format gives it, before it is understood."""

from typing import NamedTuple

from trodden.domain.fields import Json

UNSET, OK, ERROR = range(3)
# What is read of a span's events joins its attributes.
FROM_EVENTS = ("exception.type", "finish_reason", "gen_ai.output.messages")


class RawSpan(NamedTuple):
    """Its ids are in hex, and it has only the attributes that are `wanted`."""

    trace_id: str
    id: str
    parent: str
    title: str
    start: int
    end: int
    status: int
    # The status's message, which may quote anything, and is never stored.
    message: str
    # Its parent is in another process, which may never send it.
    entry: bool
    attributes: Json
    resource: Json
    # The instrumentation that made it.
    library: str

    def text(self, key: str) -> str:
        """Of an array, the first item."""
        value = self.attributes.get(key)
        if isinstance(value, list) and value:
            value = value[0]
        return value if isinstance(value, str) else ""


def told_by(event: Json) -> Json:
    return {key: event[key] for key in FROM_EVENTS if event.get(key)}
