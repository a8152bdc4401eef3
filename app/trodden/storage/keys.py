"""Keys. Only a digest is stored; a key is random and long, so a fast hash is enough."""

import base64
import hashlib
import secrets
import time
from collections.abc import Sequence

from sqlalchemy import Connection, func, insert, select, update

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.roles import Caller, Role
from trodden.domain.scope import EVERY_TASK, TaskScope
from trodden.domain.times import iso, iso_or_none
from trodden.storage import audit
from trodden.storage.global_version import raise_global_version
from trodden.storage.log import AnyRow
from trodden.storage.scopes import scope_in, stored
from trodden.storage.tables import keys


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def spell_key(secret: bytes) -> str:
    return f"trd_{base64.urlsafe_b64encode(secret).rstrip(b'=').decode()}"


def create_key(
    connection: Connection, role: Role, name: str | None, scope: TaskScope, actor: str, key: str | None = None
) -> Json:
    """The answer is the only place where the key itself is ever shown."""
    raise_global_version(connection)
    if (
        connection.execute(select(func.count()).where(keys.c.revoked_at.is_(None))).scalar_one()
        >= limits.KEYS
    ):
        raise invalid("role", f"there are already {limits.KEYS:,} keys. Revoke one first.")
    key = key or spell_key(secrets.token_bytes(32))
    row = {"id": secrets.token_hex(6), "role": role, "name": name}
    made = insert(keys).values(digest=digest_of(key), created_at=time.time(), tasks=stored(scope), **row)
    created = connection.execute(made.returning(keys)).one()
    audit.record(connection, "key.created", actor, None, row | {"tasks": scope.shown}, scope=scope)
    return show_key(created) | {"key": key}


def seed_admin_key(connection: Connection, key: str) -> None:
    """Only into a database that never had a key, so that revoking it lasts."""
    raise_global_version(connection)
    if not has_keys(connection):
        create_key(connection, "admin", "first admin", EVERY_TASK, audit.SERVICE, key)


def has_keys(connection: Connection) -> bool:
    return connection.scalar(select(keys.c.id).limit(1)) is not None


def find_key(connection: Connection, key: str) -> AnyRow | None:
    return connection.execute(select(keys).where(keys.c.digest == digest_of(key))).first()


def revoke_key(connection: Connection, key_id: str, actor: str, within: TaskScope) -> None:
    raise_global_version(connection)
    row = connection.execute(select(keys).where(keys.c.id == key_id)).first()
    if row is None or not within.includes(scope := scope_in(row.tasks)):
        raise Problem(404, "unknown-key", f"id: no key has the id {key_id[:12]!r}. List the keys to find it.")
    if row.revoked_at is None:
        connection.execute(update(keys).where(keys.c.id == key_id).values(revoked_at=time.time()))
        detail = {"id": row.id, "role": row.role, "name": row.name}
        audit.record(connection, "key.revoked", actor, None, detail, scope=scope)


def all_keys(connection: Connection, within: TaskScope) -> list[AnyRow]:
    rows = connection.execute(select(keys).order_by(keys.c.created_at, keys.c.id))
    return [row for row in rows if within.includes(scope_in(row.tasks))]


def load_keyring(connection: Connection) -> "Keyring":
    """Every key in use. Revoked ones pile up for ever, and matter only if there is no other."""
    in_use = connection.execute(select(keys).where(keys.c.revoked_at.is_(None))).all()
    return Keyring(in_use or connection.execute(select(keys).limit(1)).all())


def show_key(row: AnyRow) -> Json:
    times = {"created_at": iso(row.created_at), "revoked_at": iso_or_none(row.revoked_at)}
    return {"id": row.id, "role": row.role, "name": row.name, "tasks": scope_in(row.tasks).shown, **times}


class Keyring:
    def __init__(self, rows: Sequence[AnyRow]) -> None:
        # Revoking the last key must not throw the server open.
        self.open = not rows
        self.by_digest = {
            row.digest: Caller(
                row.role, f"{row.name} ({row.id})" if row.name else f"key {row.id}", scope_in(row.tasks)
            )
            for row in rows
            if row.revoked_at is None
        }
