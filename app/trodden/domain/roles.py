"""Who is calling."""

from typing import Literal, NamedTuple

from trodden.domain.scope import EVERY_TASK, NO_TASK, TaskScope

Role = Literal["admin", "orchestrator", "viewer"]


class Caller(NamedTuple):
    # A Role, or "anyone" for a caller without a key on a page that needs none.
    role: str
    # How the audit list names them.
    actor: str
    scope: TaskScope


LOCAL = Caller("admin", "local", EVERY_TASK)
STRANGER = Caller("anyone", "anyone", NO_TASK)
