import asyncio
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import islice, product
from typing import Any, Self, Unpack
from urllib.parse import quote

from trodden_client import _cleaning as cleaning
from trodden_client._advice import Advice, AdviceRequest, AdviceTerms, Steps, read_steps
from trodden_client._agent import AgentRun
from trodden_client._alerts import Alert, read_alerts
from trodden_client._connection import address_of
from trodden_client._core import EXIT_SECONDS, Core
from trodden_client._correcting import Correction, correct
from trodden_client._driving import Script, adrive, drive
from trodden_client._errors import Unavailable
from trodden_client._following import Costs, Result, Reward, Tools, follow
from trodden_client._guide import Guide, GuideTerms
from trodden_client._history import erase, read_outcomes
from trodden_client._request import AskTerms, AttemptTerms, PathRequest, Suggestion
from trodden_client._routing import PathFinder
from trodden_client._run import Run
from trodden_client._tried import Tried, as_sent, read_tried

DEFAULT_URL = "http://127.0.0.1:8470"
STANDBY_PATHS = 1000
DECLARATIONS = {"paths", "stages", "graph"}


def _address_of_task(task: str) -> str:
    if "/" in task or task in ("", ".", ".."):
        raise ValueError("a task's name is part of a URL, so it cannot hold '/' or be empty, '.' or '..'")
    return f"/v1/tasks/{quote(task, safe='')}"


class Trodden:
    """Make one for the process. Threads, tasks and forked children can share it.

    `url` and `key` default to TRODDEN_URL and TRODDEN_KEY. `timeout` is the seconds to wait for a path,
    and `max_pending` the most reports that may wait to be sent.

    Whatever asks for a path takes these terms: `candidates` (the paths to choose among), `default` (the
    path to take when the server is away or the task is new), `context`, `text` (the request in the user's
    words) or `embedding`, `user`, `learner`, `avoid` and `job`. `run` and `suggest` also take `tried` (the
    job's failed attempts) and `attempts` (its most).
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 1.0,
        max_pending: int = 10_000,
    ) -> None:
        key = (os.environ.get("TRODDEN_KEY", "") if key is None else key).strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError(
                "Trodden's key (or TRODDEN_KEY) holds characters that no key has. Copy it again."
            )
        if not (0 < timeout < 1e6 and max_pending >= 1):
            raise ValueError("timeout should be a number of seconds above 0, and max_pending at least 1")
        address = address_of(url or os.environ.get("TRODDEN_URL") or DEFAULT_URL)
        self._core = Core(address, key, timeout, max_pending)

    def run(self, task: str, *, done: Sequence[str] = (), **terms: Unpack[AttemptTerms]) -> Run:
        """One attempt, for `with` or `async with`: it takes a path, and reports how the block went."""
        return Run(self._core, self._request(task, done, terms))

    def follow(
        self,
        task: str,
        tools: Tools,
        value: Any = None,
        *,
        attempts: int | None = None,
        backtrack: bool = True,
        once: Iterable[str] = (),
        costs: Costs | None = None,
        reward: Reward | None = None,
        **terms: Unpack[AskTerms],
    ) -> Result:
        """Passes `value` through the tools of the suggested path, and tries again when a tool raises.

        The server chooses another path, a retry, or to give up; then the last tool's exception is raised.
        `attempts` is by default the task's own if that is above 1, and otherwise 3.

        With `backtrack`, finished steps are given up where no good path begins with them. So a tool may be
        called again, unless it is named in `once`. Without `backtrack`, none is.

        `costs` gives each tool's cost, as a number or as a function of what it returned. `reward` is a
        function that scores the last tool's result from 0 to 1.
        """
        return drive(self._following(task, tools, value, attempts, backtrack, once, costs, reward, terms))

    async def afollow(
        self,
        task: str,
        tools: Tools,
        value: Any = None,
        *,
        attempts: int | None = None,
        backtrack: bool = True,
        once: Iterable[str] = (),
        costs: Costs | None = None,
        reward: Reward | None = None,
        step_timeout: float | None = None,
        **terms: Unpack[AskTerms],
    ) -> Result:
        """`follow`, with tools that may be async. One that takes over `step_timeout` seconds has failed."""
        script = self._following(task, tools, value, attempts, backtrack, once, costs, reward, terms)
        return await adrive(script, self._core, step_timeout)

    def guide(self, task: str, goal: str, **terms: Unpack[GuideTerms]) -> Guide:
        """Starts a guided run, or with the same `id` and terms takes one up again. It needs the server.

        The terms are `invariants`, `context`, `user`, `learner`, `id`, `max_tries` and `idle_seconds`.
        """
        return Guide(self._core, task, goal, terms)

    async def aguide(self, task: str, goal: str, **terms: Unpack[GuideTerms]) -> Guide:
        return await self._core.off_loop(partial(self.guide, task, goal, **terms))

    def agent(self, task: str, **terms: Unpack[AdviceTerms]) -> AgentRun:
        """A run that follows no path, for `with` or `async with`: it gives advice, and reports the run.

        The terms are `tools` (the names to choose among), `context`, `text` or `embedding`, and `user`.
        """
        return AgentRun(self._core, AdviceRequest.of(self._core, task, terms))

    def advise(self, task: str, steps: Steps = (), **terms: Unpack[AdviceTerms]) -> Advice:
        """Only asks. Each step so far is a name, or a mapping with `name`, `success` and `error`."""
        return AdviceRequest.of(self._core, task, terms).ask(self._core, read_steps(steps))

    async def aadvise(self, task: str, steps: Steps = (), **terms: Unpack[AdviceTerms]) -> Advice:
        return await self._core.off_loop(partial(self.advise, task, steps, **terms))

    def suggest(self, task: str, *, done: Sequence[str] = (), **terms: Unpack[AttemptTerms]) -> Suggestion:
        """Only asks. Tell the outcome with `report`."""
        return self._core.suggest(self._request(task, done, terms))

    async def asuggest(
        self, task: str, *, done: Sequence[str] = (), **terms: Unpack[AttemptTerms]
    ) -> Suggestion:
        return await self._core.off_loop(partial(self._core.suggest, self._request(task, done, terms)))

    def report(
        self,
        task: str,
        path: Sequence[str] | None = None,
        *,
        success: bool | None = None,
        decision_id: str | None = None,
        failed_step: int | str | None = None,
        done: Sequence[str] | None = None,
        reward: float | None = None,
        cost: float | None = None,
        latency_ms: float | None = None,
        context: Mapping[str, object] | None = None,
        user: object = None,
        expert: bool = False,
        cancelled: bool = False,
        at: datetime | None = None,
        id: str | None = None,
        tried: Tried | None = None,
        job: object = None,
        steps: Steps | None = None,
        gave_up: bool = False,
        text: str | None = None,
        embedding: Iterable[float] | None = None,
    ) -> str:
        """Queues an outcome and returns its id. It does not wait, so async code can call it too."""
        if success is None and not (cancelled or gave_up):
            raise TypeError("report needs success=True, success=False, gave_up=True or cancelled=True")
        ran = read_steps(steps or ())
        if path is None and steps is None:
            raise TypeError("report needs `path`, or the `steps` that ran")
        path = [step.name for step in ran] if path is None else path
        if id is None:
            # A decision that is reported twice counts once.
            seed = None if decision_id is None else ascii((decision_id, tuple(path)))
            id = (uuid.uuid4() if seed is None else uuid.uuid5(uuid.NAMESPACE_OID, seed)).hex
        outcome = {
            "id": str(id),
            "task": cleaning.nfc(task),
            "path": cleaning.names(path, "path"),
            "success": None if success is None and not gave_up else bool(success),
            "steps": [step.as_sent() for step in ran],
            "gave_up": (gave_up and not success) or None,
            "decision_id": decision_id,
            "failed_step": cleaning.position_or_name(failed_step),
            "done": None if done is None else cleaning.names(done, "done"),
            "context": None if context is None else cleaning.context(context, self._core.warnings),
            "user": cleaning.user(user),
            "tried": as_sent(read_tried(tried)) or None,
            "job": cleaning.job(job),
            "text": cleaning.request_text(text, self._core.warnings),
            "embedding": cleaning.embedding(embedding, self._core.warnings),
            "expert": bool(expert),
            "cancelled": bool(cancelled),
        }
        self._core.report(outcome | {"reward": reward, "cost": cost, "latency_ms": latency_ms, "at": at})
        return str(id)

    def correct(self, task: str, id: str, **fields: Unpack[Correction]) -> None:
        """Changes an outcome, even one that this client has yet to send. It needs the server.

        The fields are `success`, `failed_step`, `reward`, `cost`, `latency_ms`, `expert` and `cancelled`.
        One that is left out stays, and None removes it.
        """
        correct(self._core, task, _address_of_task(task), str(id), fields)

    async def acorrect(self, task: str, id: str, **fields: Unpack[Correction]) -> None:
        await self._core.off_loop(partial(self.correct, task, id, **fields))

    def declare(
        self,
        task: str,
        *,
        paths: Iterable[Sequence[str]] | None = None,
        stages: Sequence[Sequence[str | None]] | None = None,
        graph: Mapping[str, Any] | None = None,
    ) -> bool:
        """Sets which paths the task allows. False, with a warning, if the server is away."""
        forms = {"paths": paths, "stages": stages, "graph": graph}
        body = {form: given for form, given in forms.items() if given is not None}
        if len(body) != 1:
            raise TypeError("declare takes one of paths, stages and graph")
        return self.configure(task, **body)

    def configure(self, task: str, **settings: Any) -> bool:
        """Sets any of a task's settings, by their names in the API, such as `goal` or `baseline`.

        One that is left out stays, and None resets it. All but the paths take an admin's key. False, with a
        warning, if the server is away.
        """
        if (listed := settings.get("paths")) is not None:
            listed = settings["paths"] = [cleaning.names(path, "each path") for path in listed]
        stored = True
        try:
            self._core.connection.ask("PUT", _address_of_task(task), settings, task)
        except Unavailable as error:
            what = "paths" if settings.keys() <= DECLARATIONS else "settings"
            self._core.warnings.warn("The %s of %r were not declared. %s", what, task, error)
            stored = False
        if (stages := settings.get("stages")) is not None:
            picks = islice(product(*stages), STANDBY_PATHS)
            listed = [cleaning.names(filter(None, pick), "each stage") for pick in picks]
        if any(settings.get(form) is not None for form in DECLARATIONS):
            self._core.standby.note_declaration(cleaning.nfc(task), listed or ())
        if stored and "attempts" in settings:
            self._core.standby.note_attempts(cleaning.nfc(task), settings["attempts"] or 1)
        return stored

    def gain(self, task: str) -> dict[str, Any]:
        """What the task has gained over its baseline, as the API tells it. It needs the server."""
        return dict(self._core.connection.ask("GET", f"{_address_of_task(task)}/gain", None, task))

    def alerts(self, task: str | None = None, *, state: str | None = "open") -> list[Alert]:
        """Of one task or of all, the newest first. `state` may be "resolved" or None. It needs the server."""
        return read_alerts(self._core.connection, task, state)

    def outcomes(
        self,
        task: str,
        *,
        user: object = None,
        job: object = None,
        success: bool | None = None,
        since: datetime | None = None,
    ) -> Iterator[dict[str, Any]]:
        """The latest to arrive first, as the API tells them. It needs the server."""
        wanted = {"user": cleaning.user(user), "job": cleaning.job(job), "success": success, "since": since}
        return read_outcomes(self._core.connection, _address_of_task(task), task, wanted)

    def erase_user(self, user: object) -> dict[str, int]:
        """From every task that the key covers, which must be an admin's. Gives how much was found."""
        if (name := cleaning.user(user)) is None:
            raise ValueError("user: name the one to erase")
        # A report that still waits here would otherwise arrive afterwards, and might pass for a new one.
        self.flush()
        return dict(erase(self._core.connection, "users", name))

    def erase_run(self, run_id: str) -> None:
        """A guided run, with its outcomes."""
        erase(self._core.connection, "runs", run_id)

    @property
    def dropped(self) -> int:
        """How many reports were refused, crowded out, or still unsent at `close`."""
        return self._core.dropped_earlier + self._core.outbox.dropped

    def flush(self, timeout: float = EXIT_SECONDS) -> bool:
        """Waits for the reports made so far. False if some still wait; they are kept."""
        return self._core.outbox.flush(timeout)

    async def aflush(self, timeout: float = EXIT_SECONDS) -> bool:
        return await asyncio.to_thread(self.flush, timeout)

    def close(self, timeout: float = EXIT_SECONDS) -> None:
        """Sends what it can, drops the rest with a warning, and disconnects. Exit does this by itself."""
        self._core.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _request(self, task: str, done: Sequence[str], terms: AttemptTerms) -> PathRequest:
        return PathRequest.of(task, done, terms, self._core.warnings)

    def _following(
        self,
        task: str,
        tools: Tools,
        value: Any,
        attempts: int | None,
        backtrack: bool,
        once: Iterable[str],
        costs: Costs | None,
        reward: Reward | None,
        terms: AskTerms,
    ) -> Script[Result]:
        if "tried" in terms:
            raise TypeError("follow keeps `tried` itself. To make attempts one by one, use `run`.")
        named = {cleaning.nfc(name): tool for name, tool in tools.items()}
        finder = PathFinder(self._core, named, attempts, backtrack, cleaning.names(once, "once"))
        priced = None if costs is None else {cleaning.nfc(name): cost for name, cost in costs.items()}
        return follow(
            finder,
            self._request(task, (), AttemptTerms(**terms, tried=None, attempts=None)),
            named,
            value,
            priced,
            reward,
        )
