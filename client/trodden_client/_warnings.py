"""Warnings that cannot flood a log."""

import logging
import time

QUIET_SECONDS = 60

logger = logging.getLogger("trodden_client")


class Warnings:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def warn(self, template: str, *values: object) -> None:
        """Each template is a warning once a minute. Its repeats are logged at DEBUG."""
        now = time.monotonic()
        repeat = now < self._quiet_until.get(template, now)
        if not repeat:
            self._quiet_until[template] = now + QUIET_SECONDS
        logger.log(logging.DEBUG if repeat else logging.WARNING, template, *values)
