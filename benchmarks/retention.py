"""The database's size under steady load, and what rewrites cost: `python -m benchmarks.retention [URL]`.

The database must be empty; by default it is a new SQLite file. Each round stands for a day.
"""

import asyncio
import random
import sys
import tempfile
import time

from sqlalchemy import func, select, text

from trodden.config import Config
from trodden.domain.outcome import Outcome, OutcomeFilter
from trodden.domain.roles import LOCAL
from trodden.domain.scope import EVERY_TASK
from trodden.domain.settings import TaskChange
from trodden.domain.times import iso
from trodden.server.service import Service
from trodden.storage.outcomes import standing_outcomes
from trodden.storage.tables import log

DAYS, RETAIN_DAYS, DAILY, USERS = 40, 7, 1000, 500
DAY = 86_400
PATHS = [["fetch", "parse"], ["browser", "parse"], ["cache", "llm"]]


def outcome(rng, at):
    user = f"user-{rng.randrange(USERS)}"
    context = {"email": f"{user}@example.com", "format": rng.choice(["pdf", "html"]), "size": rng.random()}
    told = {"path": rng.choice(PATHS), "success": rng.random() < 0.8, "cost": rng.random(), "at": iso(at)}
    return Outcome(task="t", user=user, job=f"{rng.getrandbits(64):x}", context=context, **told)


def megabytes(database):
    if database.embedded:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    else:
        # As autovacuum would in a day.
        with database._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM"))
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    return float(database.read_now(lambda db: db.scalar(text(query)))) / 1e6


async def timed(work):
    began = time.process_time()
    await work
    return time.process_time() - began


async def main(url):
    service, rng, start = Service(Config(database_url=url)), random.Random(0), time.time() - DAYS * DAY
    database = service.database
    await service.editor.change("t", TaskChange(retain_days=RETAIN_DAYS), LOCAL)
    await (await service.tasks.get("t")).learners.get("auto")
    print("day  outcomes  log rows     MB  CPU s of the trim")
    for day in range(1, DAYS + 1):
        await service.intake.report([outcome(rng, start + (day - 1 + n / DAILY) * DAY) for n in range(DAILY)])
        seconds = await timed(service.trimmer.trim(start + day * DAY))
        size = megabytes(database)
        if day % 5 == 0:
            rows = database.read_now(lambda db: db.scalar(select(func.count()).select_from(log)))
            print(f"{day:3} {day * DAILY:9,} {rows:9,} {size:6.1f} {seconds:6.1f}", flush=True)
    task_id = (await service.tasks.get("t")).id
    for wanted in ({"user": "user-1"}, {"job": "none"}, {"since": iso(time.time() - 600)}):
        began = time.perf_counter()
        database.read_now(standing_outcomes, task_id, 100, None, True, OutcomeFilter(**wanted))
        print(f"a page by {next(iter(wanted))}: {1000 * (time.perf_counter() - began):.1f} ms")

    async def erase():
        await service.eraser.erase_user("user-1", EVERY_TASK, "benchmark")
        await service.tasks.renewed("t")

    print(f"an erasure, with the rebuild: {await timed(erase()):.1f} CPU s")
    service.executor.close()
    database.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/trodden.db"))
