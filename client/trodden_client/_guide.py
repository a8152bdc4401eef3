"""A guided run: the server names each step, and keeps the agent's context."""

import json
import time
import traceback
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote

from trodden_client import _cleaning as cleaning
from trodden_client._core import Core
from trodden_client._errors import TroddenError, Unavailable, is_failure
from trodden_client._request import Json

# Distilling a long output takes longer than choosing a path does.
CALL_SECONDS = 30.0
PAUSES = (0.1, 0.5, 2.0)
BODY_BYTES = 16 * 2**20
# What is sent of each end of an output that does not fit. JSON spells a character in six bytes at most.
END_CHARACTERS = 600_000
THOUGHT = 100_000


class GuideTerms(TypedDict, total=False):
    invariants: Sequence[str]
    context: Mapping[str, object] | None
    user: object
    learner: str | None
    id: str | None
    max_tries: int
    idle_seconds: float


class StepTerms(TypedDict, total=False):
    success: bool | None
    exit_code: int | None
    stdout: str | bytes | None
    stderr: str | bytes | None
    error: BaseException | None
    thought: str | None
    cost: float | None
    latency_ms: float | None
    id: str | None


@dataclass(frozen=True)
class Guidance:
    """The answer to a step."""

    next: str | None
    why: str
    # What was distilled from the step's output.
    summary: str
    lines: tuple[str, ...]
    egi: float
    stuck: bool


class Guide:
    """`next` is the step to run. When it is None, `complete` tells a finished path from a dead end.

    Leaving its `with` block ends the run, unless `finish` has: as a success if the path is complete and
    nothing was raised.
    """

    next: str | None
    complete: bool
    why: str

    def __init__(self, core: Core, task: str, goal: str, terms: GuideTerms) -> None:
        self._core, self._task = core, task
        self.id = terms.get("id") or uuid.uuid4().hex
        self._url = f"/v1/runs/{quote(self.id, safe='')}"
        if isinstance(invariants := terms.get("invariants", ()), str):
            raise TypeError("invariants should be a list of rules, and not one string")
        body = {**terms, "task": task, "goal": goal, "id": self.id, "invariants": list(invariants)}
        body["user"] = cleaning.user(terms.get("user"))
        body["context"] = cleaning.context(terms.get("context"), core.warnings)
        answer = self._call("POST", "/v1/runs", _encode(body))
        self._ended: bool = answer["status"] != "open"
        self._head_for(answer)

    def step(self, step: str | None = None, **terms: Unpack[StepTerms]) -> Guidance:
        """Tells how a step went; by default, the one in `next`.

        Give `success`, `exit_code`, or as `error` the exception that it raised. The other terms are
        `stdout`, `stderr`, `thought`, `cost`, `latency_ms` and `id`.
        """
        body: Json = {**terms, "step": step or self.next, "id": terms.get("id") or uuid.uuid4().hex}
        body |= {stream: _text(body.get(stream)) for stream in ("stdout", "stderr")}
        if (error := body.pop("error", None)) is not None:
            body["stderr"] += "\n" + "".join(traceback.format_exception(error))
            body["success"] = False
        body["thought"] = cleaning.text(terms.get("thought") or "", THOUGHT)
        for name in ("cost", "latency_ms"):
            body[name] = cleaning.amount(body.get(name), name, self._core.warnings)
        if len(content := _encode(body)) > BODY_BYTES:
            content = _encode(body | {stream: _ends(body[stream]) for stream in ("stdout", "stderr")})
        answer = self._call("POST", f"{self._url}/steps", content)
        self._head_for(answer)
        fact = answer["fact"]
        return Guidance(
            self.next, self.why, fact["summary"], tuple(fact["lines"]), answer["egi"], answer["stuck"]
        )

    def milestone(self, summary: str) -> str:
        """Records what has been verified, clears the working tier, and returns the chain's new hash."""
        body = {"summary": summary, "id": uuid.uuid4().hex}
        return str(self._call("POST", f"{self._url}/milestones", _encode(body))["hash"])

    def context(self, tokens: int | None = None) -> str:
        """The text for the agent's next prompt."""
        query = "" if tokens is None else f"?tokens={tokens:d}"
        return str(self._call("GET", f"{self._url}/context{query}", None)["text"])

    def finish(
        self, success: bool | None = None, *, reward: float | None = None, cancelled: bool = False
    ) -> list[str]:
        """Returns the ids of the outcomes that its attempts became."""
        body = {"success": success, "reward": reward, "cancelled": cancelled}
        ids = self._call("POST", f"{self._url}/finish", _encode(body))["ids"]
        self.next, self._ended = None, True
        return list(ids)

    async def astep(self, step: str | None = None, **terms: Unpack[StepTerms]) -> Guidance:
        return await self._core.off_loop(partial(self.step, step, **terms))

    async def amilestone(self, summary: str) -> str:
        return await self._core.off_loop(partial(self.milestone, summary))

    async def acontext(self, tokens: int | None = None) -> str:
        return await self._core.off_loop(partial(self.context, tokens))

    async def afinish(
        self, success: bool | None = None, *, reward: float | None = None, cancelled: bool = False
    ) -> list[str]:
        return await self._core.off_loop(partial(self.finish, success, reward=reward, cancelled=cancelled))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._ended:
            return
        # Where the server failed or the work was only stopped, the path is not to blame.
        stopped = error is not None and (isinstance(error, TroddenError) or not is_failure(error))
        try:
            self.finish(error is None and self.complete, cancelled=stopped)
        except TroddenError as refusal:
            self._core.warnings.warn("A guided run was not finished, and will expire. %s", refusal)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await self._core.off_loop(partial(self.__exit__, kind, error, trace))

    def _head_for(self, answer: Json) -> None:
        self.next = answer["next"]
        self.complete = answer["complete"]
        self.why = answer["why"]

    def _call(self, method: str, target: str, content: bytes | None) -> Any:
        """Every call is harmless to repeat, so it is tried again through a restart or a failover."""
        for pause in PAUSES:
            try:
                return self._core.connection.send(method, target, content, CALL_SECONDS, self._task)
            except Unavailable:
                time.sleep(pause)
        return self._core.connection.send(method, target, content, CALL_SECONDS, self._task)


def _encode(body: Json) -> bytes:
    given = {name: value for name, value in body.items() if value is not None}
    return json.dumps(given, ensure_ascii=False, allow_nan=False).encode(errors="replace")


def _text(output: object) -> str:
    if isinstance(output, bytes):
        return output.decode(errors="replace")
    return "" if output is None else str(output)


def _ends(output: str) -> str:
    if len(output) <= 2 * END_CHARACTERS:
        return output
    return f"{output[:END_CHARACTERS]}\n{output[-END_CHARACTERS:]}"
