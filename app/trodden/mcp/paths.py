"""The tools of the core loop. Their descriptions are what an agent reads."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field

from trodden.domain.fields import Json
from trodden.domain.outcome import StepReport
from trodden.mcp.api import Api
from trodden.mcp.jobs import Jobs

TASKS_PER_PAGE = 50
# The rest of an answer is for programs, and would only spend an agent's tokens.
_SHOWN = (
    "remaining",
    "decision_id",
    "job",
    "give_up",
    "path",
    "mode",
    "success",
    "fallbacks",
    "job_success",
    "why",
    "warnings",
)
TASK = "A kind of job, such as 'summarise-url'. Use the same name whenever the job is the same."

Context = Annotated[
    dict[str, str | bool | int | float | None] | None,
    Field(description="A few facts that may decide which path works, such as the file's type."),
]
Text = Annotated[str | None, Field(description="The request, in the user's own words.")]
User = Annotated[str | None, Field(description="Who the job is for.")]
Done = Annotated[
    list[str] | None, Field(description="The steps that succeeded in an earlier attempt, in order.")
]
READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


def add_tools(server: MCPServer[None], api: Api) -> None:
    jobs = Jobs(api)

    @server.tool(annotations=READS)
    async def recommend_path(
        task: Annotated[str, Field(description=TASK)],
        candidates: Annotated[
            list[list[str]] | None,
            Field(
                description="The paths that you could take, each a list of tool names. A new task needs them."
            ),
        ] = None,
        context: Context = None,
        text: Text = None,
        user: User = None,
        done: Done = None,
        avoid: Annotated[
            list[str] | None, Field(description="Tools that you lack, or must not call again.")
        ] = None,
        job: Annotated[
            str | None, Field(description="From the last answer, to go on with a job whose attempt failed.")
        ] = None,
        attempts: Annotated[
            int | None, Field(description="How many the job may have, up to 10. By default the task's, or 3.")
        ] = None,
    ) -> Json:
        """Ask which tools to call for a job, and in which order. Call those in `remaining`, then
        report_outcome. If one fails, report that, and ask again with `job` and `done`. Stop when
        `give_up` is true."""
        ask = {"task": task, "candidates": candidates, "context": context, "text": text, "user": user}
        answer = await jobs.recommend(ask | {"done": done, "avoid": avoid}, job, attempts)
        return {field: answer[field] for field in _SHOWN if field in answer}

    @server.tool(annotations=ADDS)
    async def report_outcome(
        success: Annotated[
            bool | None, Field(description="Whether the job's goal was met. Required, unless `cancelled`.")
        ] = None,
        decision_id: Annotated[
            str | None,
            Field(description="From recommend_path, unchanged. Without it, give `task` and `path`."),
        ] = None,
        failed_step: Annotated[
            int | str | None,
            Field(
                description="The tool that ended the attempt: its name, or its position in the path from 0."
            ),
        ] = None,
        task: Annotated[str | None, Field(description=TASK)] = None,
        path: Annotated[
            list[str] | None,
            Field(description="The tools that you set out to call, if not those recommended."),
        ] = None,
        steps: Annotated[
            list[StepReport] | None, Field(description="Details of the tools that ran, in the path's order.")
        ] = None,
        reward: Annotated[float | None, Field(description="The result's quality, from 0 to 1.")] = None,
        cost: Annotated[float | None, Field(description="Only if measured.")] = None,
        latency_ms: Annotated[float | None, Field(description="Only if measured.")] = None,
        cancelled: Annotated[
            bool | None, Field(description="The job was called off. A timeout is a failure instead.")
        ] = None,
        context: Context = None,
        text: Text = None,
        user: User = None,
        done: Done = None,
        id: Annotated[
            str | None, Field(description="Makes a repeat harmless where there is no `decision_id`.")
        ] = None,
    ) -> Json:
        """Tell how one attempt at a job went, so that later recommendations are better. Report every
        attempt once, failures too. `decision_id` and `success` are enough."""
        which = {"decision_id": decision_id, "task": task, "path": path, "done": done, "id": id}
        verdict = {"success": success, "failed_step": failed_step, "cancelled": cancelled, "reward": reward}
        details = {"cost": cost, "latency_ms": latency_ms, "context": context, "text": text, "user": user}
        ran = {"steps": [step.model_dump(exclude_none=True) for step in steps or ()]}
        receipt = await jobs.report({**which, **verdict, **details, **ran})
        return {"id": receipt["ids"][0], "duplicate": bool(receipt["duplicates"])}

    @server.tool(annotations=READS)
    async def list_tasks(
        cursor: Annotated[str | None, Field(description="The `next` of the page before.")] = None,
    ) -> Json:
        """List the kinds of job that Trodden knows, to find the name of yours."""
        page = await api.get("/v1/tasks", limit=TASKS_PER_PAGE, cursor=cursor)
        tasks = [
            {
                "task": item["name"],
                "outcomes": item["outcomes"],
                "usual_path": (item["leader"] or {}).get("path"),
            }
            for item in page["items"]
        ]
        return {"tasks": tasks, "next": page["next"]}

    @server.tool(annotations=READS)
    async def list_alerts(
        task: Annotated[str | None, Field(description="Without it, those of every task.")] = None,
    ) -> Json:
        """List what is wrong now, such as a tool that is down. recommend_path allows for it already."""
        page = await api.get("/v1/alerts", state="open", task=task, limit=TASKS_PER_PAGE)
        shown = [{field: item[field] for field in ("kind", "task", "step", "text")} for item in page["items"]]
        return {"alerts": shown, "more": page["next"] is not None}
