"""The server's HTTP API, with its errors worded for an agent."""

from urllib.parse import quote

import httpx
from cachetools import LRUCache
from mcp.server.mcpserver.exceptions import ToolError

from trodden.domain.fields import Json
from trodden.http.task_header import task_header

TIMEOUT = httpx.Timeout(10, connect=2)
_CARRY_ON = "Carry on with the task by your own judgement."


class Refusal(ToolError):
    """The server answered, and said no."""

    def __init__(self, message: str, type: str) -> None:
        super().__init__(message)
        self.type = type


class Api:
    def __init__(self, address: httpx.URL, headers: dict[str, str]) -> None:
        self._shown = address.copy_with(username=None, password=None)
        self._http = httpx.AsyncClient(base_url=address, headers=headers, timeout=TIMEOUT)
        # The tasks of the latest decisions and runs, which later calls name only by id.
        self._tasks: LRUCache[str | None, str] = LRUCache(1000)

    async def get(self, target: str, **query: str | int | None) -> Json:
        return await self._call(self._http.build_request("GET", target, params=_given(query)), {})

    async def get_task(self, task: str) -> Json:
        request = self._http.build_request("GET", f"/v1/tasks/{quote(task, safe='', errors='replace')}")
        return await self._call(request, {"task": task})

    async def post(self, target: str, body: Json) -> Json:
        try:
            request = self._http.build_request("POST", target, json=_given(body))
        except ValueError:
            raise ToolError("Numbers must be finite, and text valid Unicode.") from None
        answer = await self._call(request, body)
        if "task" in body and (issued := answer.get("decision_id") or answer.get("id")):
            self._tasks[issued] = body["task"]
        return answer

    async def close(self) -> None:
        await self._http.aclose()

    async def _call(self, request: httpx.Request, body: Json) -> Json:
        run_id = request.url.path.partition("/v1/runs/")[2].partition("/")[0]
        task = body.get("task") or self._tasks.get(run_id or body.get("decision_id"))
        request.headers.update(task_header(task))
        try:
            response = await self._http.send(request)
        except httpx.HTTPError:
            mend = "`trodden serve` starts it."
            raise ToolError(f"Trodden does not answer at {self._shown}; {mend} {_CARRY_ON}") from None
        try:
            answer: Json = dict(response.json())
            if response.is_success:
                return answer
            answer_type = answer["type"]
            refusal = f"{answer['detail']} ({answer_type})"
        except (ValueError, KeyError, TypeError):
            status = response.status_code
            raise ToolError(
                f"The answer from {self._shown} ({status}) is not Trodden's. {_CARRY_ON}"
            ) from None
        if answer_type == "unknown-task":
            refusal = "task: none has this name yet. Give recommend_path `candidates`, or see list_tasks."
        elif response.status_code == 401:
            refusal += " Set TRODDEN_KEY in this MCP server's environment."
        raise Refusal(refusal, answer_type)


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
