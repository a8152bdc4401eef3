"""A script makes the calls that an agent would make to `trodden mcp`, so it needs no model.

Install Trodden's `mcp` extra and start `trodden serve`, then: python examples/mcp_agent.py
"""

import asyncio
import os
import sys
from fractions import Fraction
from typing import Any

from mcp import Client, StdioServerParameters

READERS = {"integer": int, "decimal": float, "fraction": Fraction}
# An MCP server inherits only a few variables, so Trodden's are passed on.
SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("TRODDEN_")}
SERVER = StdioServerParameters(command=sys.executable, args=["-m", "trodden", "mcp"], env=SETTINGS)


async def call(client: Client, tool: str, **arguments: Any) -> Any:
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return result.structured_content


async def read_number(client: Client, text: str) -> None:
    candidates, job = [[name] for name in READERS], None
    while True:
        advice = await call(client, "recommend_path", task="read-number", candidates=candidates, job=job)
        if advice["give_up"]:
            print(f"{text} was not read. {advice['why']}")
            return
        (name,), decision = advice["remaining"], advice["decision_id"]
        try:
            print(f"{text} is {float(READERS[name](text))}, by {name}")
        except ValueError:
            await call(client, "report_outcome", decision_id=decision, success=False, failed_step=name)
            job = advice["job"]
        else:
            await call(client, "report_outcome", decision_id=decision, success=True)
            return


async def main() -> None:
    async with Client(SERVER) as client:
        for text in ["3", "1/2", "2.5", "3/4", "7/8"]:
            await read_number(client, text)
        print(await call(client, "list_tasks"))


asyncio.run(main())
