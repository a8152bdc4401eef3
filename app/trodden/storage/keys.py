"""Keys. Only a digest is stored; a key is random and long, so a fast hash is enough."""

import hashlib
import secrets
import time
from collections.abc import Sequence

from sqlalchemy import Connection, func, insert, select, update

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.roles import Caller, Role
from trodden.domain.times import iso, iso_or_none
from trodden.storage import audit
from trodden.storage.global_version import raise_global_version
from trodden.storage.log import AnyRow
from trodden.storage.tables import keys


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def create_key(
    connection: Connection, role: Role, name: str | None, actor: str, key: str | None = None
) -> Json:
    """The answer is the only place where the key itself is ever shown."""
    raise_global_version(connection)
    if (
        connection.execute(select(func.count()).where(keys.c.revoked_at.is_(None))).scalar_one()
        >= limits.KEYS
    ):
        raise invalid("role", f"there are already {limits.KEYS:,} keys. Revoke one first.")
    key = key or f"trd_{secrets.token_urlsafe(32)}"
    row = {"id": secrets.token_hex(6), "role": role, "name": name}
    made = insert(keys).values(digest=digest_of(key), created_at=time.time(), **row)
    created = connection.execute(made.returning(keys)).one()
    audit.record(connection, "key.created", actor, None, row)
    return show_key(created) | {"key": key}


def seed_admin_key(connection: Connection, key: str) -> None:
    """Only into a database that never had a key, so that revoking it lasts."""
    raise_global_version(connection)
    if connection.scalar(select(keys.c.id).limit(1)) is None:
        create_key(connection, "admin", "first admin", audit.SERVICE, key)


def revoke_key(connection: Connection, key_id: str, actor: str) -> None:
    raise_global_version(connection)
    row = connection.execute(select(keys).where(keys.c.id == key_id)).first()
    if row is None:
        raise Problem(404, "unknown-key", f"id: no key has the id {key_id[:12]!r}. List the keys to find it.")
    if row.revoked_at is None:
        connection.execute(update(keys).where(keys.c.id == key_id).values(revoked_at=time.time()))
        audit.record(
            connection, "key.revoked", actor, None, {"id": row.id, "role": row.role, "name": row.name}
        )


def all_keys(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(select(keys).order_by(keys.c.created_at, keys.c.id)).all()


def load_keyring(connection: Connection) -> "Keyring":
    """Every key in use. Revoked ones pile up for ever, and matter only if there is no other."""
    in_use = connection.execute(select(keys).where(keys.c.revoked_at.is_(None))).all()
    return Keyring(in_use or connection.execute(select(keys).limit(1)).all())


def show_key(row: AnyRow) -> Json:
    times = {"created_at": iso(row.created_at), "revoked_at": iso_or_none(row.revoked_at)}
    return {"id": row.id, "role": row.role, "name": row.name, **times}


class Keyring:
    def __init__(self, rows: Sequence[AnyRow]) -> None:
        # Revoking the last key must not throw the server open.
        self.open = not rows
        self.by_digest = {
            row.digest: Caller(row.role, f"{row.name} ({row.id})" if row.name else f"key {row.id}")
            for row in rows
            if row.revoked_at is None
        }
