"""Finding a path that the caller's tools can run, and the next attempt after a step has failed."""

import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from trodden_client._attempt import PathAttempt
from trodden_client._cleaning import Path
from trodden_client._core import Core
from trodden_client._errors import Refused, TroddenError, Unavailable
from trodden_client._request import PathRequest, Suggestion
from trodden_client._tried import failed_steps

# For a task that does not set more than one.
ATTEMPTS = 3
# How often a path is asked for again because it names a tool that the caller lacks.
ASKS = 20
# A way on whose chance may be this good is taken without asking what a fresh start offers.
GOOD_CHANCE = 0.8
_DEAD_ENDS = ("no-path", "off-path", "unknown-task")


class _Offer(NamedTuple):
    request: PathRequest
    suggestion: Suggestion

    def attempt(self, finished: Path = ()) -> PathAttempt:
        """The finished steps that the path begins with are not run again."""
        path = self.suggestion.path
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(path, finished, strict=False))
        request = replace(self.request, done=tuple(step for step, _ in shared))
        return PathAttempt(request, path, self.suggestion.decision_id)


@dataclass(frozen=True)
class PathFinder:
    core: Core
    tools: Collection[str]
    # None leaves it to the task.
    attempts: int | None
    backtrack: bool
    once: Path

    def __post_init__(self) -> None:
        if self.attempts is not None and self.attempts < 1:
            raise ValueError("attempts should be at least 1")
        if unknown := sorted(set(self.once).difference(self.tools)):
            raise ValueError(f"No tool is given for {unknown}, which `once` names.")

    def check(self, request: PathRequest) -> None:
        named = {step for path in request.own_paths() for step in path}
        if lacking := sorted(named.difference(self.tools, request.avoid)):
            raise ValueError(f"No tool is given for {lacking}, which `candidates` or `default` names.")

    def start(self, request: PathRequest) -> PathAttempt:
        """A job's first attempt, which is made whatever its chance."""
        attempts = self.attempts or self.core.attempts_set_by(request.task) or ATTEMPTS
        return self._ask(replace(request, attempts=attempts, job=request.job or uuid.uuid4().hex)).attempt()

    def next_attempt(self, failed: PathAttempt, made: int) -> PathAttempt:
        """Raises if there is none, or none worth making."""
        request = failed.request
        if made >= (attempts := request.attempts or self.attempts or ATTEMPTS):
            raise TroddenError(f"`attempts` is {attempts}.")
        finished = failed.taken[:-1]
        spent = [step for step in failed.taken if step in self.once]
        if not self.backtrack:
            spent.append(failed.taken[-1])
        avoid = tuple(dict.fromkeys([*request.avoid, *spent]))
        request = replace(request, done=finished, avoid=avoid, tried=(*request.tried, failed.as_tried()))
        offer = self._nearest(request)
        if offer.suggestion.mode == "baseline":
            # It is the caller's own order, and is measured as it stands.
            return offer.attempt(finished)
        if self.backtrack and offer.request.done:
            offer = self._or_afresh(offer)
        if request.repeats(offer.suggestion.path):
            offer = self._or_untried(offer, request, is_last=made + 1 == attempts)
        return offer.attempt(finished)

    def _nearest(self, request: PathRequest) -> _Offer:
        """The attempt worth making that keeps the most finished steps."""
        while True:
            may_back_up = self.backtrack and bool(request.done)
            try:
                offer = self._ask(request)
            except (Refused, Unavailable) as error:
                if not may_back_up or (isinstance(error, Refused) and error.type not in _DEAD_ENDS):
                    raise
            else:
                if not offer.suggestion.give_up:
                    return offer
                if offer.suggestion.mode == "locked":
                    raise TroddenError(f"it is locked to {list(offer.suggestion.path)}.")
                if not may_back_up:
                    raise TroddenError(offer.suggestion.why.removesuffix(" This path is the least bad."))
            request = replace(request, done=request.done[:-1])

    def _or_afresh(self, onward: _Offer) -> _Offer:
        """With `done`, the server saw only the paths that begin so, and the best of them may be poor."""
        request, path = onward.request, onward.suggestion.path
        low, high = onward.suggestion._job_success_range
        unproven_retry = request.repeats(path) and low < 0.5
        if unproven_retry or high < GOOD_CHANCE:
            with suppress(TroddenError):
                afresh = self._ask(replace(request, done=()))
                other = afresh.suggestion
                is_better = unproven_retry or (other.job_success or 0) > high
                if is_better and other.path != path and not other.give_up:
                    return afresh
        return onward

    def _or_untried(self, retry: _Offer, request: PathRequest, is_last: bool) -> _Offer:
        """The server tests retries in order to learn of them, which must not cost a job its last chance."""
        failures = sum(attempt.is_repeated_by(retry.suggestion.path) for attempt in request.tried)
        bans = []
        if (is_last or failures > 1) and retry.suggestion._job_success_range[0] < 0.5:
            bans.append(replace(request, avoid=(*request.avoid, *failed_steps(request.tried))))
        if failures > 1 and self.backtrack and request.done:
            # The fault may lie with the step that made the input.
            bans.append(replace(request, done=(), avoid=(*request.avoid, request.done[-1])))
        for narrowed in bans:
            with suppress(TroddenError):
                other = self._nearest(narrowed)
                if other.suggestion._job_success_range[1] >= (retry.suggestion.job_success or 0):
                    return other
        return retry

    def _ask(self, request: PathRequest) -> _Offer:
        for _ in range(ASKS):
            suggestion = self.core.suggest(request)
            lacking = sorted(set(suggestion.path).difference(self.tools))
            if not lacking:
                return _Offer(request, suggestion)
            self.core.warnings.warn(
                "Trodden suggested %s, for which no tool is given. It is avoided.", lacking
            )
            request = replace(request, avoid=(*request.avoid, *lacking))
        raise TroddenError(f"The paths of {request.task!r} keep naming tools that are not given: {lacking}.")


def giving_up(failed: PathAttempt, cause: TroddenError) -> str:
    """A note for the tool's own exception."""
    return (
        f"Trodden tried no other path for {failed.request.task!r} after {failed.taken[-1]!r} failed: {cause}"
    )
