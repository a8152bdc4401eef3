"""Snapshots: a task's memory as a zip of JSON and arrays. They only save time, and may be deleted."""

import io
import logging
import zipfile
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection, delete, select

from trodden.domain.fields import Json
from trodden.state.recent import MAX_RUNS
from trodden.state.task_state import TaskState
from trodden.storage import log
from trodden.storage.database import upsert
from trodden.storage.tables import snapshots, tasks

# Raise it whenever the state's layout, the summary's, or the meaning of folding changes.
FORMAT = 1
# No name can hold a NUL, so this key cannot be a user's.
_MEMBER = "\0member"

logger = logging.getLogger(__name__)


def encode(state: Json) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def as_member(value: Any) -> Any:
            name = str(len(archive.filelist))
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, bytes):
                archive.writestr(name, value, zipfile.ZIP_STORED)
            else:
                name += ".npy"
                with archive.open(name, "w") as member:
                    np.save(member, value, allow_pickle=False)
            return {_MEMBER: name}

        for part, value in state.items():
            archive.writestr(f"{part}.json", orjson.dumps(value, default=as_member))
    return buffer.getvalue()


def decode(blob: bytes) -> Json:
    with zipfile.ZipFile(io.BytesIO(blob)) as archive:

        def restore(value: Any) -> Any:
            if isinstance(value, list):
                return [restore(item) for item in value]
            if not isinstance(value, dict):
                return value
            if _MEMBER not in value:
                return {key: restore(item) for key, item in value.items()}
            content = archive.read(value[_MEMBER])
            return (
                np.load(io.BytesIO(content), allow_pickle=False)
                if value[_MEMBER].endswith(".npy")
                else content
            )

        texts = {name[:-5]: archive.read(name) for name in archive.namelist() if name.endswith(".json")}
        marker = orjson.dumps(_MEMBER)
        return {
            part: restore(orjson.loads(text)) if marker in text else orjson.loads(text)
            for part, text in texts.items()
        }


def save(connection: Connection, task_id: int, seq: int, summary: Json, blob: bytes) -> None:
    """Keeps whichever worker's snapshot is furthest on."""
    still_there = select(tasks.c.id).where(tasks.c.id == task_id).with_for_update(read=True, key_share=True)
    if connection.scalar(still_there) is None:
        return
    row = {"seq": seq, "format": FORMAT, "summary": log.to_text(summary), "state": blob}
    better = (snapshots.c.seq <= seq) | (snapshots.c.format != FORMAT)
    statement = upsert(connection, snapshots).values(task_id=task_id, **row)
    connection.execute(statement.on_conflict_do_update(index_elements=["task_id"], set_=row, where=better))


def discard(connection: Connection, task_id: int) -> None:
    connection.execute(delete(snapshots).where(snapshots.c.task_id == task_id))


def load_task(connection: Connection, name: str) -> tuple[TaskState | None, bool]:
    """The task from its snapshot and the log's tail, and whether it had a bad snapshot."""
    task = connection.execute(select(tasks.c.id, tasks.c.seq).where(tasks.c.name == name)).first()
    if task is None:
        return None, False
    memory, bad = TaskState(task.id, name), False
    query = select(snapshots.c.state).where(snapshots.c.task_id == task.id, snapshots.c.format == FORMAT)
    if (blob := connection.scalar(query)) is not None:
        try:
            state = decode(blob)
            saved_seq = state["counts"][0]
            if saved_seq > log.ends(connection, [task.id]).get(task.id, saved_seq):
                raise ValueError("it is ahead of the log")
            if task.seq - saved_seq > MAX_RUNS:
                # Building a learner afresh is quicker than showing it so long a tail.
                state["learners"] = {}
            memory = TaskState.load(task.id, name, state)
        except Exception as error:
            logger.warning("The snapshot of task %r is bad (%s); rebuilding it from the log", name, error)
            bad = True
    while memory.seq < task.seq and (entries := log.tail(connection, task.id, memory.seq)):
        memory.fold(entries)
    # A long replay must not end without a lock that was set while it ran.
    if memory.seq - memory.saved_seq > log.TAIL_ROWS:
        memory.fold(log.tail(connection, task.id, memory.seq))
    return memory, bad
