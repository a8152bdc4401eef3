"""A task's learners. Each is built when first asked for, and kept up to date off the event loop."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from trodden.domain.settings import Settings
from trodden.runtime.single_flight import SingleFlight
from trodden.state.recent import RecentRuns
from trodden_learners.auto import Auto
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Learner, Params
from trodden_learners.core.run import Run
from trodden_learners.registry import LEARNERS

# A request waits for a learner that is this far behind, which keeps the promised bound of five seconds.
MAX_LAG_SECONDS = 4.5
REFRESH_AFTER_SECONDS = 0.5
# So few runs are replayed faster than anyone would notice, so a correction shows in the very next answer.
QUICK_REPLAY_RUNS = 300
IDLE_SECONDS = 600

logger = logging.getLogger(__name__)
_threads = ThreadPoolExecutor(2, "learning")


@dataclass
class Slot:
    learner: Learner[Any]
    fitted: bool
    # When it first missed a correction, and when it first saw a run that its fit has not.
    stale_since: float | None = None
    unfitted_since: float | None = None
    asked_at: float = field(default_factory=time.monotonic)

    @property
    def fits(self) -> bool:
        return _fits(self.learner)

    def lag(self, now: float) -> float:
        return now - min(self.stale_since or now, self.unfitted_since or now)


@dataclass
class Build:
    """What happened while a learner was being built."""

    missed: list[Run] = field(default_factory=list)
    stale_since: float | None = None


def _fits(learner: Learner[Any]) -> bool:
    return type(learner).fit is not Learner.fit


class LearnerPool:
    def __init__(self, evidence: Evidence, recent: RecentRuns, settings: Settings) -> None:
        self._evidence, self._recent, self._settings = evidence, recent, settings
        self.seats: dict[str, Slot] = {}
        # Rises whenever a learner is replaced or refitted, which the log does not show.
        self.version = 0
        self._builds: dict[str, Build] = {}
        self._refreshes: SingleFlight[None] = SingleFlight()

    def observe(self, run: Run) -> None:
        for name, seat in list(self.seats.items()):
            try:
                seat.learner.observe(run)
            except Exception:
                # One learner's fault must not stop the log from being counted.
                logger.exception("The learner %s failed on a run, and will be rebuilt", name)
                del self.seats[name]
            if seat.unfitted_since is None and seat.fits:
                seat.unfitted_since = time.monotonic()
        for build in self._builds.values():
            build.missed.append(run)

    def note_correction(self) -> None:
        now = time.monotonic()
        for seat in self.seats.values():
            seat.stale_since = seat.stale_since or now
        for build in self._builds.values():
            build.stale_since = build.stale_since or now

    def configure(self, settings: Settings) -> None:
        before, self._settings = self._settings, settings
        reweighted = (before.cost_weight, before.latency_weight) != (
            settings.cost_weight,
            settings.latency_weight,
        )
        for name, seat in list(self.seats.items()):
            # A fit has the old weights in it.
            if seat.learner.params != settings.params_for(name) or (reweighted and seat.fits):
                del self.seats[name]
            elif isinstance(seat.learner, Auto) and before.links != settings.links:
                seat.learner.transfer_prior = None

    def ready(self, name: str) -> Learner[Any] | None:
        """The learner, if it can answer without waiting."""
        seat = self.seats.get(name)
        if seat is None or not seat.fitted:
            return None
        now = seat.asked_at = time.monotonic()
        if seat.stale_since is not None and len(self._recent) <= QUICK_REPLAY_RUNS:
            return None
        return seat.learner if seat.lag(now) < MAX_LAG_SECONDS else None

    async def learner(self, name: str) -> Learner[Any]:
        # A refresh under way may have begun before the caller's last report. The next one cannot have.
        waits = 2 if name in self._refreshes else 1
        while (learner := self.ready(name)) is None:
            if waits <= 0 and (seat := self.seats.get(name)) and seat.fitted:
                return seat.learner
            await self._refreshes.run(name, partial(self._refresh, name))
            waits -= 1
        return learner

    def tend(self) -> None:
        """Refreshes the learners that are in use, and lets go of the others."""
        now = time.monotonic()
        for name, seat in list(self.seats.items()):
            if now - seat.asked_at > IDLE_SECONDS:
                if name != self._settings.learner:
                    del self.seats[name]
            elif seat.lag(now) >= REFRESH_AFTER_SECONDS:
                self._refreshes.start(name, partial(self._refresh, name))

    async def _refresh(self, name: str) -> None:
        seat = self.seats.get(name)
        if seat is None or seat.stale_since is not None:
            seat = await self._rebuild(name)
            if seat.learner.params == self._settings.params_for(name):
                self.seats[name] = seat
        elif seat.fits:
            await self._fit(seat)
        self.version += 1

    async def _rebuild(self, name: str) -> Slot:
        recent = RecentRuns.load(self._recent.dump())
        whole = self._evidence.dump() if recent.forgotten_to else None
        params = self._settings.params_for(name)
        build = self._builds[name] = Build()
        try:
            loop = asyncio.get_running_loop()
            learner = await loop.run_in_executor(_threads, self._replay, name, params, recent, whole)
            seat = Slot(learner, fitted=not _fits(learner))
            self._catch_up(seat, build)
            if seat.fits:
                # The old seat goes on answering until this one has its fit.
                await self._fit(seat)
                self._catch_up(seat, build)
            return seat
        finally:
            del self._builds[name]

    @staticmethod
    def _catch_up(seat: Slot, build: Build) -> None:
        for run in build.missed:
            seat.learner.observe(run)
        if build.missed and seat.fits:
            seat.unfitted_since = time.monotonic()
        build.missed, seat.stale_since = [], build.stale_since

    def _replay(
        self, name: str, params: Params, recent: RecentRuns, whole: dict[str, Any] | None
    ) -> Learner[Any]:
        learner = LEARNERS[name](self._evidence, params)
        runs = list(recent)
        if whole is not None:
            older = Evidence.load(whole)
            for run in runs:
                older.add(run, -1)
            learner.prime(older)
        for run in runs:
            learner.observe(run)
        return learner

    @staticmethod
    async def _fit(seat: Slot) -> None:
        began = time.monotonic()
        seen, seat.unfitted_since = seat.unfitted_since, None
        try:
            if job := seat.learner.fit():
                # Until the fit lands, the learner is as far behind as it was.
                seat.unfitted_since, version = seen, seat.learner.evidence.version
                apply = await asyncio.get_running_loop().run_in_executor(_threads, job)
                apply()
                seat.unfitted_since = None if seat.learner.evidence.version == version else began
        except Exception:
            logger.exception(
                "The learner %s could not be fitted, and answers from its last fit", seat.learner.name
            )
            seat.unfitted_since = None
        seat.fitted = True

    def dump(self) -> dict[str, Any]:
        """The learners that are too dear to rebuild."""
        states = {name: seat.learner.dump() for name, seat in self.seats.items() if seat.stale_since is None}
        return {name: state for name, state in states.items() if state is not None}

    def load(self, states: dict[str, Any]) -> None:
        for name, state in states.items():
            try:
                learner = LEARNERS[name](self._evidence, self._settings.params_for(name))
                learner.load(state)
            except Exception:
                logger.info("The saved state of %s does not fit this release; it will be rebuilt", name)
            else:
                self.seats[name] = Slot(learner, fitted=not _fits(learner))
