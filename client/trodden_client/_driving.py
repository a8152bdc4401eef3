"""Logic written once, as a generator that yields its calls, and run either way."""

import asyncio
import inspect
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from trodden_client._core import Core

Value = TypeVar("Value")


class PendingCall(NamedTuple):
    function: Callable[[], Any]
    # It waits for the server. Any other call is the caller's tool.
    asks: bool = False


Script = Generator[PendingCall, Any, Value]


def drive(script: Script[Value]) -> Value:
    resume: Callable[[Any], PendingCall] = script.send
    given: Any = None
    while True:
        try:
            call = resume(given)
        except StopIteration as end:
            result: Value = end.value
            return result
        try:
            resume, given = script.send, call.function()
        except BaseException as error:
            resume, given = script.throw, error
        if inspect.iscoroutine(given):
            # The mistake is the caller's, so the run ends as cancelled and the tool gets no blame.
            given.close()
            script.close()
            raise TypeError(
                "A tool is async, so use `await trodden.afollow(...)` or `await graph.ainvoke(...)`."
            )


async def adrive(script: Script[Value], core: Core, tool_timeout: float | None = None) -> Value:
    async def make(call: PendingCall) -> Any:
        if call.asks:
            return await core.off_loop(call.function)
        async with asyncio.timeout(tool_timeout):
            answer = call.function()
            return await answer if inspect.isawaitable(answer) else answer

    try:
        call = next(script)
        while True:
            try:
                answer = await make(call)
            except BaseException as error:
                call = script.throw(error)
            else:
                call = script.send(answer)
    except StopIteration as end:
        result: Value = end.value
        return result
