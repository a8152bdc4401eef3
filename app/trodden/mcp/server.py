"""Puts the MCP server together. Each group of tools is a module with `add_tools`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from trodden.domain.fields import Json
from trodden.mcp import advice, paths, runs
from trodden.mcp.api import Api

INSTRUCTIONS = (
    "Trodden learns which sequence of tools works for each kind of job. Before a job that can be done in "
    "several ways, call recommend_path, and call the tools that it names. After each attempt, whether it "
    "worked or not, call report_outcome. After a failure, ask again with the same `job`, until `give_up` is "
    "true. If a task is locked, do not take another path. For a long "
    "job, call start_run instead, and be led one tool at a time. For a job that you work out as you go, "
    "call next_step before each tool, and report_job at the end."
)


class StrictServer(MCPServer[None]):
    async def call_tool(self, name: str, arguments: Json, *rest: Any, **options: Any) -> Any:
        """The SDK ignores an unknown argument, so a misspelt `avoid` or `cost` would be lost in silence."""
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known.keys())):
                raise ToolError(f"{unknown[0][:60]}: unknown argument. {name} takes {', '.join(known)}.")
        return await super().call_tool(name, arguments, *rest, **options)


def build_server(api: Api) -> MCPServer[None]:
    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await api.close()

    server = StrictServer(
        "trodden",
        instructions=INSTRUCTIONS,
        version=version("trodden"),
        log_level="WARNING",
        lifespan=lifespan,
    )
    paths.add_tools(server, api)
    advice.add_tools(server, api)
    runs.add_tools(server, api)
    return server
