"""The tools of a job that follows no path. Its steps are kept here, so that an agent tells each once."""

import uuid
from dataclasses import dataclass, field
from typing import Annotated

from cachetools import LRUCache
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from trodden.domain import limits
from trodden.domain.fields import Json, Name
from trodden.domain.outcome import StepReport
from trodden.mcp.api import Api, Refusal
from trodden.mcp.jobs import KEPT
from trodden.mcp.paths import ADDS, READS, TASK, Context, Text, User

OPTIONS_SHOWN = 3
# An earlier release refuses these, and an outcome still teaches without them.
_NEWER_FIELDS = ("gave_up", "text")

NewSteps = Annotated[
    list[StepReport] | None,
    Field(description="The tools that you called since you last told of any, in order, failures too."),
]


@dataclass
class OpenJob:
    # What its first call said of it.
    about: Json
    tools: list[str] | None = None
    steps: list[Json] = field(default_factory=list)

    def with_steps(self, new: list[StepReport] | None) -> list[Json]:
        """The latest that an outcome has room for."""
        told = [step.model_dump(exclude_none=True) for step in new or ()]
        return [*self.steps, *told][-limits.PATH_STEPS :]


def add_tools(server: MCPServer[None], api: Api) -> None:
    jobs: LRUCache[str, OpenJob] = LRUCache(KEPT)

    def opened(job: str) -> OpenJob:
        if job not in jobs:
            raise ToolError(
                "job: none is open by this id. Call next_step with `task` and all the steps so far."
            )
        return jobs[job]

    @server.tool(annotations=READS)
    async def next_step(
        task: Annotated[str | None, Field(description=f"{TASK} The first call needs it.")] = None,
        job: Annotated[str | None, Field(description="From the first answer, in every later call.")] = None,
        steps: NewSteps = None,
        tools: Annotated[
            list[Name] | None, Field(description="The names of the tools that you have.")
        ] = None,
        text: Text = None,
        context: Context = None,
        user: User = None,
    ) -> Json:
        """For a job that you work out as you go: ask before each tool call what earlier runs suggest. It is
        advice, so overrule it when you know better. When you stop, call report_job."""
        if job is None:
            if task is None:
                raise ToolError("task: the first call needs it, and later ones need `job`.")
            job = uuid.uuid4().hex[:16]
            jobs[job] = OpenJob({"task": task, "text": text, "context": context, "user": user})
        open_job = opened(job)
        so_far, tools = open_job.with_steps(steps), tools or open_job.tools
        answer = await _advice(api, open_job.about | {"steps": so_far, "tools": tools})
        # Only now, since a call that was refused will be made again.
        open_job.steps, open_job.tools = so_far, tools
        return {"job": job} | answer

    @server.tool(annotations=ADDS)
    async def report_job(
        job: Annotated[str, Field(description="From next_step.")],
        success: Annotated[bool, Field(description="Whether the job's goal was met.")],
        gave_up: Annotated[bool, Field(description="You stopped because next_step said to give up.")] = False,
        steps: NewSteps = None,
        reward: Annotated[float | None, Field(description="The result's quality, from 0 to 1.")] = None,
    ) -> Json:
        """Tell how a job that you asked next_step about has ended, whether it worked or not."""
        open_job = opened(job)
        ran = open_job.with_steps(steps)
        outcome = open_job.about | {"id": job, "path": [step["name"] for step in ran], "steps": ran}
        outcome |= {"success": success, "gave_up": gave_up or None, "reward": reward}
        try:
            receipt = await api.post("/v1/outcomes", outcome)
        except Refusal as refusal:
            if not any(f"{name}: unknown field" in str(refusal) for name in _NEWER_FIELDS):
                raise
            receipt = await api.post("/v1/outcomes", outcome | dict.fromkeys(_NEWER_FIELDS))
        return {"id": receipt["ids"][0], "duplicate": bool(receipt["duplicates"])}


async def _advice(api: Api, ask: Json) -> Json:
    """Only a mistake in the call is an error."""
    try:
        return _shown(await api.post("/v1/next", ask))
    except ToolError as error:
        kind = error.type if isinstance(error, Refusal) else None
        if kind == "invalid":
            raise
        cause = "The task is new." if kind == "unknown-task" else error
        return {"advice": f"None, so use your own judgement. {cause}", "step": None, "give_up": False}


def _shown(answer: Json) -> Json:
    """The rest of an answer is for programs, and would only spend an agent's tokens."""
    step, give_up = answer["step"], answer["give_up"]
    move = "Give up" if give_up else "Finish now" if step is None else f"Call {step!r} next"
    usual = sorted(answer["options"], key=lambda option: -option["usual"])[:OPTIONS_SHOWN]
    return {
        "advice": f"{move}. {answer['why']}",
        "step": None if give_up else step,
        "give_up": give_up,
        "success": round(answer["success"]["mean"], 2),
        "usual": [{"step": option["step"], "share": round(option["usual"], 2)} for option in usual],
        "warnings": answer["warnings"],
    }
