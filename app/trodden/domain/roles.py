"""Who is calling."""

from typing import Literal, NamedTuple

Role = Literal["admin", "orchestrator", "viewer"]


class Caller(NamedTuple):
    # A Role, or "anyone" for a caller without a key on a page that needs none.
    role: str
    # How the audit list names them.
    actor: str


LOCAL = Caller("admin", "local")
STRANGER = Caller("anyone", "anyone")
