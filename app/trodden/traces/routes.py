from trodden.access.roles import guarded_router
from trodden.ops.upkeep import Chore
from trodden.traces import tables  # noqa: F401

router = guarded_router("traces")
CHORES: list[Chore] = []
