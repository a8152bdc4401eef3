"""All that these tests reach inside the service for: its clock, its limits and its tables of spans.

They give runs a long wait, and then move the clock by calling a background job with a time of their own.
"""

import time
from contextlib import closing, contextmanager
from unittest.mock import patch

from sqlalchemy import func, select, update

from trodden.imports.traces import store
from trodden.storage.database import Database
from trodden.storage.tables import metadata, spans

WAIT = 600
LEASE = store.LEASE_SECONDS


def count(api, later=WAIT):
    while api.http.portal.call(api.service.traces.count_due, time.time() + later):
        pass


def seek_reports(api):
    api.http.portal.call(api.service.traces.seek_reports)


def store_as_released(api):
    """Spans had `interrupted` in place of `ending`."""
    body = func.replace(spans.c.body, '"ending":"paused"', '"interrupted":true')
    api.service.database.write_now(lambda db: db.execute(update(spans).values(body=body)))


def forget(api, later):
    """Returns how many spans are left."""
    api.http.portal.call(api.service.traces.forget, time.time() + later)
    return api.service.database.read_now(lambda db: db.scalar(select(func.count()).select_from(spans)))


def dying_before_release():
    return patch.object(store, "release", lambda *_: None)


def backlog():
    return patch.object(store, "MAX_BACKLOG_SECONDS", -2 * WAIT)


def damage_spans(api):
    api.service.database.write_now(lambda db: db.execute(update(spans).values(body="{")))


@contextmanager
def watching(database_url):
    """Gives a function that says whether every trace has been counted."""
    with closing(Database(database_url)) as database:
        yield lambda: database.read_now(store.next_due) is None


def all_tables_as_text(api):
    def dump(db):
        return repr([list(map(tuple, db.execute(select(table)))) for table in metadata.tables.values()])

    return api.service.database.read_now(dump)
