"""Correcting and retracting an outcome. The log keeps the first report, and gains an entry."""

import time

from sqlalchemy import Connection, update

from trodden.domain.entries import CORRECTION
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.outcome import Correction
from trodden.domain.reading import readable
from trodden.domain.report import settle
from trodden.domain.text import revised
from trodden.domain.times import seconds_of
from trodden.outcomes.context_keys import ContextKeys
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.storage import erasures, log, tables
from trodden.storage.blocks import Blocks
from trodden.storage.database import Database
from trodden.storage.outcomes import find_outcome
from trodden.text.reader import TextReader


def unknown_outcome(task: str, outcome_id: str) -> Problem:
    detail = f"id: task {task!r} has no outcome {outcome_id!r}, or it was retracted, erased or trimmed."
    return Problem(404, "unknown-outcome", f"{detail} Use an id from its receipt.")


class Corrections:
    def __init__(
        self,
        database: Database,
        tasks: TaskCache,
        shared: GlobalState,
        context_keys: ContextKeys,
        texts: TextReader,
    ) -> None:
        self._database, self._tasks, self._shared, self._context_keys = database, tasks, shared, context_keys
        self._texts = texts

    async def correct(self, task: str, outcome_id: str, correction: Correction) -> Json:
        changes = dict.fromkeys(correction.model_fields_set) | correction.model_dump(exclude_none=True)
        await self._context_keys.check_one(task, correction.context)
        if features := await self._texts.features(task, correction.text, correction.embedding):
            changes["text_features"] = features
        if correction.text and not await self._texts.keeps_text(task):
            # Words that were kept earlier are no longer the request's.
            changes["text"] = None
        outcome, appended = await self._database.write(
            _correct, task, outcome_id, changes, self._shared.blocks
        )
        self._tasks.committed(appended)
        return outcome

    async def retract(self, task: str, outcome_id: str) -> None:
        self._tasks.committed(await self._database.write(_retract, task, outcome_id))


def _correct(
    connection: Connection, name: str, outcome_id: str, changes: Json, blocks: Blocks
) -> tuple[Json, log.Appended]:
    task = log.hold_task(connection, name)
    row = find_outcome(connection, task.id, outcome_id)
    old = None if row is None or row.retracted else readable(row.corrected or row.body)
    if row is None or old is None:
        raise unknown_outcome(name, outcome_id)
    new = _corrected(name, old, changes, blocks)
    if new == old:
        return new, log.unchanged(task)
    if (user := new.get("user")) not in (None, old.get("user")):
        erased = erasures.of_users(connection, [user]).get(user, ())
        if any(each.covers(name, seconds_of(new["at"])) for each in erased):
            raise Problem(409, "conflict", "user: this user was erased after the outcome ran. Leave it out.")
    _mark(connection, row, corrected=log.to_text(new))
    return new, log.append(connection, task, CORRECTION, {"seq": row.seq, "old": old, "new": new})


def _corrected(task: str, old: Json, changes: Json, blocks: Blocks) -> Json:
    for field in ("path", "at"):
        if field in changes and changes[field] is None:
            raise invalid(field, "it can be changed, but not removed")
    # A run that worked after all was not ended by any step.
    implied = {"failed_step": None} if changes.get("success") else {}
    removed = [field for field in ("text", "embedding") if field in changes and not changes[field]]
    features = revised(old.get("text_features", {}), changes.get("text_features") or {}, removed)
    read = {"text_features": features, "embedding": None}
    new = {key: value for key, value in (old | implied | changes | read).items() if value is not None}
    settle(new, time.time())
    if (new["path"], new.get("done")) != (old["path"], old.get("done")):
        new.pop("probability", None)
        if "mode" in old:
            new.setdefault("recommended", old["path"])
    if _tried_paths(new) != _tried_paths(old):
        new.pop("probability", None)
    if (new["path"], new["at"]) != (old["path"], old["at"]):
        new.pop("blocked", None)
        blocks.mark(task, new)
    return new


def _tried_paths(outcome: Json) -> list[list[str]]:
    return [attempt["path"] for attempt in outcome.get("tried", ())]


def _retract(connection: Connection, name: str, outcome_id: str) -> log.Appended:
    task = log.hold_task(connection, name)
    row = find_outcome(connection, task.id, outcome_id)
    if row is None:
        raise unknown_outcome(name, outcome_id)
    if row.retracted:
        return log.unchanged(task)
    _mark(connection, row, retracted=True)
    change = {"seq": row.seq, "old": readable(row.corrected or row.body), "new": None}
    return log.append(connection, task, CORRECTION, change, outcomes=task.outcomes - 1)


def _mark(connection: Connection, row: log.AnyRow, **columns: object) -> None:
    table = tables.log
    connection.execute(
        update(table).where(table.c.task_id == row.task_id, table.c.seq == row.seq).values(columns)
    )
