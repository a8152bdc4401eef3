"""A run that follows no path: advice before each step, and one outcome at the end."""

import time
import uuid
from types import TracebackType
from typing import Self

from trodden_client._advice import Advice, AdviceRequest, step_name
from trodden_client._attempt import Step
from trodden_client._core import Core
from trodden_client._errors import is_failure
from trodden_client._request import Json

PATH_STEPS = 500


def outcome_of(request: AdviceRequest, steps: list[Step]) -> Json:
    """All but the verdict. Of a run too long to report, the end says most of how it went."""
    latest = steps[-PATH_STEPS:]
    return {
        "task": request.task,
        "path": tuple(step.name for step in latest),
        "steps": [step.as_sent() for step in latest],
        "context": request.context,
        "text": request.text,
        "embedding": request.embedding,
        "user": request.user,
    }


class AgentRun:
    """For `with` or `async with`. Leaving the block reports the run.

    Set `success` to your own verdict, and `reward` (0 to 1) and `cost` where they are known. It fails
    if the block raises, or has no verdict and its last step failed. Told to give up, just leave the block.
    """

    # A misspelt verdict would otherwise be lost in silence.
    __slots__ = (
        *("_began", "_cancelled", "_core", "_gave_up", "_request", "_steps", "_told_to_give_up"),
        *("cost", "id", "reward", "success"),
    )

    def __init__(self, core: Core, request: AdviceRequest) -> None:
        self._core, self._request = core, request
        self._steps: list[Step] = []
        self._began: float | None = None
        self._cancelled = self._gave_up = self._told_to_give_up = False
        # The outcome's, by which it can be corrected later.
        self.id = uuid.uuid4().hex
        self.success: bool | None = None
        self.reward: float | None = None
        self.cost: float | None = None

    def advise(self) -> Advice:
        """What to do now, given the steps so far."""
        advice = self._request.ask(self._core, self._steps)
        self._told_to_give_up = advice.give_up
        return advice

    async def aadvise(self) -> Advice:
        return await self._core.off_loop(self.advise)

    def step(self, name: str) -> Step:
        """Use it as `with run.step(name):`, in async code too."""
        if self._began is None:
            raise RuntimeError("This run has not begun. Use it as `with trodden.agent(task) as run:`.")
        self._told_to_give_up = False
        self._steps.append(Step(step_name(name)))
        return self._steps[-1]

    def give_up(self) -> None:
        """It is stopped for its poor chance, so its failure is not taken as proof that it could not work."""
        self._gave_up = True

    def cancel(self) -> None:
        """It is called off, and teaches nothing."""
        self._cancelled = True

    def __enter__(self) -> Self:
        if self._began is not None:
            raise RuntimeError("A run is reported once. Call `trodden.agent` again for another.")
        self._began = time.perf_counter()
        return self

    async def __aenter__(self) -> Self:
        return self.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        assert self._began is not None
        latency = round(1000 * (time.perf_counter() - self._began), 3)
        spent = {"id": self.id, "cost": self.cost, "latency_ms": latency}
        self._core.report(outcome_of(self._request, self._steps) | spent | self._verdict(error))

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.__exit__(kind, error, trace)

    def _verdict(self, error: BaseException | None) -> Json:
        if self._cancelled or (error is not None and not is_failure(error)):
            return {"cancelled": True}
        if not self.success and (self._gave_up or self._told_to_give_up):
            return {"success": False, "gave_up": True}
        if error is not None:
            return {"success": False}
        last_worked = not self._steps or self._steps[-1].success is True
        return {"success": last_worked if self.success is None else bool(self.success), "reward": self.reward}
