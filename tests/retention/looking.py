"""Looking into a database as its operator would, and at all that a worker says of a task."""

import io
import json
import re
import sqlite3
import subprocess
import time
import zipfile
import zlib
from contextlib import closing, suppress

from sqlalchemy import text

from tests.support.api import ok
from tests.support.servers import postgres_binaries, wait_for

DAY = 86_400


def _unpacked(blob):
    """Snapshots, checkpoints and bases are zips, some of whose members are compressed again."""
    if not zipfile.is_zipfile(io.BytesIO(blob)):
        return blob
    with zipfile.ZipFile(io.BytesIO(blob)) as archive:
        members = [archive.read(name) for name in archive.namelist()]
    for member in list(members):
        with suppress(zlib.error):
            members.append(zlib.decompress(member))
    return b"\n".join(members)


def dump(url, signer):
    """The database's own dump, with its blobs unpacked and its decision ids read."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            dumped = "\n".join(database.iterdump())
    else:
        command = [f"{postgres_binaries()}/pg_dump", f"--dbname={url}"]
        dumped = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    blobs = re.findall(r"(?:X'|\\\\x)([0-9A-Fa-f]{40,})", dumped)
    decisions = [repr(signer.redeem(each)) for each in re.findall(r'"decision_id":"([^"]+)"', dumped)]
    return "\n".join([dumped, *decisions, *(_unpacked(bytes.fromhex(b)).decode("latin-1") for b in blobs)])


def sql(api, statement):
    def run(connection):
        result = connection.execute(text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None

    return api.service.database.write_now(run)


def save_all(api):
    """Snapshots, and a checkpoint of every learner in use."""

    async def save():
        await api.service.tasks.save_all()
        for task in api.service.tasks.tasks.values():
            for slot in task.learners.slots.values():
                await task.learners._replay.save(slot)

    api.http.portal.call(save)


def trim(api, days_later=0):
    api.http.portal.call(api.service.trimmer.trim, time.time() + days_later * DAY)


def learned(api, name, task="t"):
    """Its stored state, once it has read all of the log."""

    async def state():
        held = await api.service.tasks.get(task)
        slot = await held.learners.get(name)
        is_behind = held.state.seq < held.end or held.is_outdated or slot.stale
        return None if is_behind else [await held.run("dump", slot.learner.dump)]

    return json.dumps(
        wait_for(lambda: api.http.portal.call(state)), default=lambda array: zlib.crc32(array.tobytes())
    )


def known(api, *learners, task="t"):
    states = [learned(api, name, task) for name in learners]
    # A worker shares its count of suggestions only now and then.
    paths = {path: row | {"suggested": None} for path, row in api.paths(task).items()}
    return [api.get(f"/v1/tasks/{task}"), paths, api.steps(task), *states]


def erase(api, user, **options):
    return ok(api.http.delete(f"/v1/users/{user}", **options))
