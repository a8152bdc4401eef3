"""The tools of a guided run. Their descriptions are what an agent reads."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer
from pydantic import Field

from trodden.domain.fields import Json
from trodden.mcp.api import Api
from trodden.mcp.paths import ADDS, READS, Context, User
from trodden.runs.schemas import RUN_ID

RunId = Annotated[str, Field(pattern=RUN_ID, description="From start_run.")]
Output = Annotated[str | None, Field(description="What the tool printed. It is distilled, and not stored.")]
Key = Annotated[str | None, Field(description="Any name for this call, which makes a repeat harmless.")]


def _direction(answer: Json) -> Json:
    return {field: answer[field] for field in ("next", "complete", "why")}


def add_tools(server: MCPServer[None], api: Api) -> None:
    @server.tool(annotations=ADDS)
    async def start_run(
        task: Annotated[str, Field(description="A kind of job that Trodden knows; see list_tasks.")],
        goal: Annotated[str, Field(description="What this job must achieve.")],
        invariants: Annotated[list[str] | None, Field(description="Rules that must hold throughout.")] = None,
        context: Context = None,
        user: User = None,
    ) -> Json:
        """Be led through a long job one tool at a time. Call the tool in `next`, then report_step, until
        `next` is null; then finish_run. A run reports its own outcomes, so do not call report_outcome."""
        body = {"task": task, "goal": goal, "invariants": invariants, "context": context, "user": user}
        answer = await api.post("/v1/runs", body)
        return {"run_id": answer["id"]} | _direction(answer)

    @server.tool(annotations=ADDS)
    async def report_step(
        run_id: RunId,
        step: Annotated[str, Field(description="The tool that you called.")],
        success: Annotated[bool | None, Field(description="Required, unless you give `exit_code`.")] = None,
        exit_code: Annotated[int | None, Field(description="0 is a success.")] = None,
        stdout: Output = None,
        stderr: Output = None,
        thought: Annotated[str | None, Field(description="Why you called it, in a sentence.")] = None,
        id: Key = None,
    ) -> Json:
        """Tell how one tool call of a run went, and get the next tool. If `flushed` or `stuck` is true, you
        are repeating what has failed: drop that idea, and follow `next`."""
        told = {"step": step, "success": success, "exit_code": exit_code, "thought": thought, "id": id}
        answer = await api.post(f"/v1/runs/{run_id}/steps", told | {"stdout": stdout, "stderr": stderr})
        learned = {"fact": answer["fact"]["summary"], "flushed": answer["flushed"], "stuck": answer["stuck"]}
        return _direction(answer) | learned

    @server.tool(annotations=ADDS)
    async def add_milestone(
        run_id: RunId,
        summary: Annotated[
            str, Field(description="What you have verified, with all that you still need of it.")
        ],
        id: Key = None,
    ) -> Json:
        """Record progress that you have checked. The run's earlier thoughts and facts are cleared."""
        answer = await api.post(f"/v1/runs/{run_id}/milestones", {"summary": summary, "id": id})
        return {"hash": answer["hash"]}

    @server.tool(annotations=READS)
    async def get_run_context(
        run_id: RunId, tokens: Annotated[int | None, Field(description="The most tokens to return.")] = None
    ) -> Json:
        """Get a run's goal, rules, latest milestones, open error and next step, when you have lost track."""
        return {"text": (await api.get(f"/v1/runs/{run_id}/context", tokens=tokens))["text"]}

    @server.tool(annotations=ADDS)
    async def finish_run(
        run_id: RunId,
        success: Annotated[bool | None, Field(description="Whether the goal was met.")] = None,
        reward: Annotated[float | None, Field(description="How good the result is, from 0 to 1.")] = None,
        cancelled: Annotated[
            bool | None, Field(description="In place of `success`, if it was called off.")
        ] = None,
    ) -> Json:
        """End a run, whether it worked or not."""
        verdict = {"success": success, "reward": reward, "cancelled": cancelled}
        answer = await api.post(f"/v1/runs/{run_id}/finish", verdict)
        return {"status": answer["status"], "ids": answer["ids"]}
