"""How often each path was recommended."""

from collections import Counter
from collections.abc import Collection

import orjson
from sqlalchemy import Connection, select, update

from trodden.storage.database import upsert
from trodden.storage.log import to_text
from trodden.storage.tables import suggestions, tasks
from trodden_learners.core.run import Path

PATHS_PER_TASK = 500


def _counter(text: str) -> Counter[Path]:
    return Counter({tuple(path): times for path, times in orjson.loads(text)})


def read_counts(connection: Connection, task_ids: Collection[int]) -> dict[int, Counter[Path]]:
    rows = connection.execute(select(suggestions).where(suggestions.c.task_id.in_(task_ids)))
    return {task_id: _counter(text) for task_id, text in rows}


def add_counts(connection: Connection, unsaved: dict[int, Counter[Path]]) -> None:
    # The lock keeps the tasks from being deleted meanwhile, and does not hold up their writers.
    existing = select(tasks.c.id).where(tasks.c.id.in_(unsaved)).order_by(tasks.c.id)
    for task_id in connection.scalars(existing.with_for_update(read=True, key_share=True)).all():
        fresh = upsert(connection, suggestions).values(task_id=task_id, counts="[]")
        held = fresh.on_conflict_do_update(index_elements=["task_id"], set_={"counts": suggestions.c.counts})
        counts = (
            _counter(connection.execute(held.returning(suggestions.c.counts)).scalar_one()) + unsaved[task_id]
        )
        text = to_text(counts.most_common(PATHS_PER_TASK))
        connection.execute(update(suggestions).where(suggestions.c.task_id == task_id).values(counts=text))
