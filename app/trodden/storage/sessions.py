"""Dashboard sessions. Only a digest of each cookie is stored, so a copy of the database opens none."""

import time

from sqlalchemy import Connection, delete, select

from trodden.storage.database import upsert
from trodden.storage.global_version import raise_global_version
from trodden.storage.keys import digest_of
from trodden.storage.pages import AnyRow
from trodden.storage.tables import sessions

SESSION_SECONDS = 7 * 24 * 3600
# Past this, a key's oldest end.
SESSIONS_OF_A_KEY = 1000


def begin(connection: Connection, cookie: str, key: str) -> None:
    now, own = time.time(), sessions.c.key_digest == digest_of(key)
    newest = select(sessions.c.digest).where(own).order_by(sessions.c.expires_at.desc())
    crowded = sessions.c.digest.in_(newest.offset(SESSIONS_OF_A_KEY - 1))
    connection.execute(delete(sessions).where((sessions.c.expires_at <= now) | crowded))
    row = {"digest": digest_of(cookie), "key_digest": digest_of(key), "expires_at": now + SESSION_SECONDS}
    connection.execute(upsert(connection, sessions).values(row).on_conflict_do_nothing())


def find(connection: Connection, cookie: str) -> AnyRow | None:
    return connection.execute(select(sessions).where(sessions.c.digest == digest_of(cookie))).first()


def end(connection: Connection, cookie: str) -> None:
    if find(connection, cookie) is not None:
        raise_global_version(connection)
        connection.execute(delete(sessions).where(sessions.c.digest == digest_of(cookie)))
