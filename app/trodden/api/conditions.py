"""Reading a task or a lock, and writing it back."""

from typing import Annotated, Any

from fastapi import Header

from trodden.domain.fields import Json

IfMatch = Annotated[
    str | None, Header(description="An `ETag`. If it is no longer the one, the answer is 412.")
]
TAGGED: dict[int | str, Json] = {
    200: {"headers": {"ETag": {"description": "For `If-Match`.", "schema": {"type": "string"}}}}
}


def is_answer(sent: Any, name: str) -> bool:
    """Whether a body is a GET's answer. In any other, a field that cannot be set is a mistake."""
    return isinstance(sent, dict) and name in sent
