"""Tests give runs a long wait, and then move the clock by calling the chore with a time of their own."""

import time

from trodden.imports.traces.counting import count_due

WAIT = 600


def count(api, later=WAIT):
    while api.http.portal.call(count_due, api.service, time.time() + later):
        pass
