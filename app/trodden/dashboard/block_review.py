"""What a block would do, before it is made."""

import difflib
import time
from functools import partial
from typing import NamedTuple

from trodden.domain.scope import TaskScope
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.storage.blocks import Blocks
from trodden.tasks.overview import Overview
from trodden_learners.policy.eligibility import Constraints


class BlockReview(NamedTuple):
    is_used: bool
    # A tool of much the same name, if no task uses this one.
    meant: str | None
    # The tasks that could be recommended nothing.
    stranded: list[str]


async def review_block(
    overview: Overview, tasks: TaskCache, blocks: Blocks, step: str, scope: TaskScope
) -> BlockReview:
    users, known = [], set[str]()
    async for row, summary in overview.every_task(scope):
        known.update(summary["steps"])
        if step in summary["steps"]:
            users.append(row.name)
    if not users:
        folded = {name.casefold(): name for name in sorted(known)}
        close = difflib.get_close_matches(step.casefold(), folded, n=1)
        return BlockReview(False, folded[close[0]] if close else None, [])
    stranded = []
    for name in users:
        task, blocked = await tasks.find(name, is_use=False), blocks.steps_in(name) | {step}
        if task is None:
            continue
        if await task.run("block review", partial(_is_stranded, task.state, blocked)):
            stranded.append(name)
    return BlockReview(True, None, stranded)


def _is_stranded(state: TaskState, blocked: frozenset[str]) -> bool:
    lock = state.watch.lock(time.time())
    if lock is not None and lock.mode == "locked":
        return not blocked.isdisjoint(lock.path)
    return not state.allowed.eligible(Constraints(avoid=blocked, blocked=blocked)).size
