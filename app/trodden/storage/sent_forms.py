"""The dashboard's forms that have acted, or are acting now, at any worker."""

import time

from sqlalchemy import Connection, delete, select, update

from trodden.storage.database import upsert
from trodden.storage.pages import AnyRow
from trodden.storage.sessions import SESSION_SECONDS
from trodden.storage.tables import sent_forms


def claim(connection: Connection, digest: str) -> bool:
    now = time.time()
    # No form outlives its session.
    connection.execute(delete(sent_forms).where(sent_forms.c.at < now - SESSION_SECONDS))
    new = upsert(connection, sent_forms).values(digest=digest, at=now).on_conflict_do_nothing()
    return connection.scalar(new.returning(sent_forms.c.digest)) is not None


def find(connection: Connection, digest: str) -> AnyRow | None:
    return connection.execute(select(sent_forms).where(sent_forms.c.digest == digest)).first()


def settle(connection: Connection, digest: str, led_to: str | None) -> None:
    """A form that led nowhere did nothing, and may be sent again."""
    change = delete(sent_forms) if led_to is None else update(sent_forms).values(led_to=led_to)
    connection.execute(change.where(sent_forms.c.digest == digest))
