"""The attempts that have failed on each recent job, kept here so that an agent need not repeat them."""

import re
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.mcp.api import Api, Refusal

# For a task that does not set more than one.
ATTEMPTS = 3
# A way on whose chance may be this good is taken without asking what a fresh start offers.
GOOD_CHANCE = 0.8
KEPT = 1000
AFRESH = "No good path begins with `done`, so this one starts from the beginning."
_OLDER_SERVER = re.compile(r"(tried|attempts|job|text): unknown field")


@dataclass
class Job:
    id: str
    task: str
    attempts: int
    text: str | None = None
    tried: list[Json] = field(default_factory=list)

    @property
    def failed_steps(self) -> list[str]:
        return [each["path"][each["failed_step"]] for each in self.tried if each["failed_step"] is not None]


class Jobs:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._open: LRUCache[tuple[str, str], Job] = LRUCache(KEPT)
        # For each decision: its job, what was asked, and the path given.
        self._decided: LRUCache[str | None, tuple[Job, Json, list[str]]] = LRUCache(KEPT)
        # For each task, the job whose attempt has just failed, and what was asked for it.
        self._just_failed: LRUCache[str, tuple[Job, Json]] = LRUCache(KEPT)

    async def recommend(self, ask: Json, job_id: str | None, attempts: int | None) -> Json:
        task = ask["task"]
        job = self._continued(ask, job_id) or Job(
            job_id or uuid.uuid4().hex[:16], task, attempts or await self._default_attempts(task)
        )
        job.text = ask["text"] or job.text
        ask = ask | {"text": job.text}
        answer = await self._ask(ask, job, attempts)
        if ask["done"] and job.tried and (afresh := await self._better_afresh(ask, job, attempts, answer)):
            ask, answer = ask | {"done": None}, afresh | {"warnings": [AFRESH, *afresh["warnings"]]}
        job.attempts = attempts or job.attempts
        self._open[task, job.id] = job
        self._just_failed.pop(task, None)
        self._decided[answer["decision_id"]] = job, ask, answer["path"]
        remaining = answer["path"][len(ask["done"] or ()) :]
        if answer["give_up"] and not job.tried:
            answer |= {"give_up": False, "why": "A first attempt is always made."}
        return answer | {"remaining": remaining, "job": job.id}

    async def report(self, outcome: Json) -> Json:
        try:
            receipt = await self._api.post("/v1/outcomes", outcome)
        except Refusal as refusal:
            if not _OLDER_SERVER.search(str(refusal)):
                raise
            receipt = await self._api.post("/v1/outcomes", outcome | {"text": None})
        decided = self._decided.get(outcome["decision_id"])
        if decided is not None and receipt["accepted"] and not outcome["cancelled"]:
            job, ask, path = decided
            if outcome["success"]:
                self._open.pop((job.task, job.id), None)
            else:
                job.tried.append(_as_tried(outcome, outcome["path"] or path, len(ask["done"] or ())))
                self._just_failed[job.task] = job, ask
        return receipt

    def _continued(self, ask: Json, job_id: str | None) -> Job | None:
        """An agent that names no job goes on with the last, if it now avoids the step that failed there."""
        if job_id is not None:
            return self._open.get((ask["task"], job_id))
        if ask["task"] not in self._just_failed:
            return None
        job, before = self._just_failed[ask["task"]]
        is_alike = all(ask[name] == before[name] for name in ("context", "user"))
        return job if is_alike and set(job.failed_steps[-1:]) & set(ask["avoid"] or ()) else None

    async def _default_attempts(self, task: str) -> int:
        # Asking for a path comes next, and tells of whatever is wrong.
        with suppress(Refusal):
            if (attempts := int((await self._api.get_task(task)).get("attempts", 1))) > 1:
                return attempts
        return ATTEMPTS

    async def _better_afresh(self, ask: Json, job: Job, attempts: int | None, onward: Json) -> Json | None:
        """With `done`, the server saw only the paths that begin so, and the best of them may be poor."""
        high = onward["job_success"]["high"] if "job_success" in onward else 1
        if not onward["give_up"] and high >= GOOD_CHANCE:
            return None
        afresh = await self._ask(ask | {"done": None}, job, attempts)
        if afresh["give_up"] or afresh["path"][: len(ask["done"])] == ask["done"]:
            return None
        return afresh if onward["give_up"] or afresh["job_success"]["mean"] > high else None

    async def _ask(self, ask: Json, job: Job, attempts: int | None) -> Json:
        most = job.attempts if attempts is None else attempts
        terms = {"job": job.id, "attempts": most, "tried": job.tried[-limits.TRIED :]}
        try:
            return await self._api.post("/v1/recommend", ask | terms)
        except Refusal as refusal:
            if not _OLDER_SERVER.search(str(refusal)):
                raise
        avoid = [*(ask["avoid"] or ()), *job.failed_steps]
        return await self._api.post("/v1/recommend", ask | {"avoid": avoid, "text": None}) | {
            "give_up": len(job.tried) >= most
        }


def _as_tried(outcome: Json, path: list[str], done: int) -> Json:
    """The server has accepted the outcome, so its failed step is in the path."""
    last = outcome["steps"][-1] if outcome["steps"] else {}
    step = outcome["failed_step"]
    if step is None and (last.get("error") or last.get("success") is False):
        step = last["name"]
    if isinstance(step, str):
        step = path.index(step, done) if step in path[done:] else None
    return {"path": path, "failed_step": step, "error": last.get("error")}
