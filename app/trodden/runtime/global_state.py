"""This worker's copy of what all tasks share."""

from typing import NamedTuple

from sqlalchemy import Connection

from trodden.steering.blocks import Blocks, load_blocks
from trodden.storage.global_state import common_version
from trodden.storage.keys import Keyring, load_keyring


class Common(NamedTuple):
    version: int
    blocks: Blocks
    keyring: Keyring


def load_common(connection: Connection) -> Common:
    # The version is read first: a change that lands meanwhile is then loaded again, never missed.
    return Common(common_version(connection), load_blocks(connection), load_keyring(connection))


def load_common_if_changed(connection: Connection, known_version: int) -> Common | None:
    return None if common_version(connection) == known_version else load_common(connection)
