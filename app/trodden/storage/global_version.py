"""The one row that stands for what all tasks share: blocks and keys."""

from sqlalchemy import Connection, select, update

from trodden.storage.tables import service

_VERSION = select(service.c.version)


def raise_global_version(connection: Connection) -> None:
    """Call it first when changing a block or a key: writers queue on it, and workers then reload."""
    connection.execute(update(service).values(version=service.c.version + 1))


def global_version(connection: Connection) -> int:
    version: int = connection.execute(_VERSION).scalar_one()
    return version


def signing_secret(connection: Connection) -> bytes:
    return bytes(connection.execute(select(service.c.secret)).scalar_one())
