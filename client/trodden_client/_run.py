"""A block of the caller's code as one reported run."""

import time
from functools import partial
from types import TracebackType
from typing import Self

from trodden_client._attempt import PathAttempt, Step
from trodden_client._core import Core
from trodden_client._request import PathRequest, Suggestion


class Run:
    """Entering it, by `with` or `async with`, asks for a path. Leaving it reports the outcome.

    It fails if the block raises or its last step failed. Set `success` to give your own verdict on a
    block that does not raise, and `reward` (0 to 1) and `cost` where they are known.

    Where `suggestion.give_up` follows `tried`, a block with no step and no verdict reports nothing.
    """

    # A misspelt verdict would otherwise be lost in silence.
    __slots__ = ("_began", "_cancelled", "_core", "_entered", "_request", "cost", "reward", "success")

    def __init__(self, core: Core, request: PathRequest) -> None:
        self._core, self._request = core, request
        self._entered: tuple[Suggestion, PathAttempt] | None = None
        self._cancelled = False
        self.success: bool | None = None
        self.reward: float | None = None
        self.cost: float | None = None

    @property
    def suggestion(self) -> Suggestion:
        return self._inside()[0]

    @property
    def path(self) -> tuple[str, ...]:
        """The steps to run: the suggested path, without those in `done`."""
        return self.suggestion.path[len(self._request.done) :]

    @property
    def id(self) -> str:
        """The outcome's id, by which it can be corrected later."""
        return self._inside()[1].id

    def step(self, name: str) -> Step:
        """Use it as `with run.step(name):`, in async code too."""
        return self._inside()[1].begin(name)

    def cancel(self) -> None:
        """The caller gives up, so the run counts neither for its path nor against it."""
        self._cancelled = True

    def _inside(self) -> tuple[Suggestion, PathAttempt]:
        if self._entered is None:
            raise RuntimeError("This run has not begun. Use it as `with trodden.run(task) as run:`.")
        return self._entered

    def _begin(self, suggestion: Suggestion) -> Self:
        if self._entered is not None:
            raise RuntimeError("A run is one attempt. Call `trodden.run` again for another.")
        self._entered = suggestion, PathAttempt(self._request, suggestion.path, suggestion.decision_id)
        self._began = time.perf_counter()
        return self

    def __enter__(self) -> Self:
        return self._begin(self._core.suggest(self._request))

    async def __aenter__(self) -> Self:
        return self._begin(await self._core.off_loop(partial(self._core.suggest, self._request)))

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        suggestion, attempt = self._inside()
        if suggestion.give_up and self._request.tried and not attempt.steps and self.success is None:
            # The caller gave up as told, so there was no attempt.
            return
        outcome = attempt.outcome(error, self.success, self._cancelled)
        latency = round(1000 * (time.perf_counter() - self._began), 3)
        # A reward set before the block raised would make the failure look good.
        reward = self.reward if error is None else None
        self._core.report(outcome | {"reward": reward, "cost": self.cost, "latency_ms": latency})

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.__exit__(kind, error, trace)
