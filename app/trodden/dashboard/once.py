"""No form acts twice, whether it is double-clicked, reloaded or sent again to another worker."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from trodden.domain.errors import Problem
from trodden.http.parts import provide
from trodden.storage import sent_forms
from trodden.storage.database import Database

# Past this, the first sending is taken to have lost its worker.
PATIENCE_SECONDS, POLL_SECONDS = 30, 0.1
UNFINISHED = "This form was sent before, and has not finished. Open its page afresh to see if it took effect."


async def act_once(
    request: Request, act: Callable[[Request], Awaitable[Response]], repeat: Callable[[str], Response]
) -> Response:
    """A form has acted if its answer is a redirect. Sent again, it gets `repeat` of that address.

    Each drawing of a form has a random id, so equal bodies are one form, with nothing changed in it.
    """
    database = provide(request, Database)
    if database.away:
        return await act(request)
    digest = hashlib.sha256(request.scope["path"].encode() + b"?" + await request.body()).hexdigest()
    while not await database.write(sent_forms.claim, digest):
        earlier = await database.read(sent_forms.find, digest)
        if earlier is not None and earlier.led_to is not None:
            return repeat(earlier.led_to)
        if earlier is not None and time.time() - earlier.at > PATIENCE_SECONDS:
            raise Problem(409, "sent-before", UNFINISHED)
        await asyncio.sleep(POLL_SECONDS)
    led_to = None
    try:
        response = await act(request)
        led_to = response.headers.get("location")
        return response
    finally:
        # What was done must be answered, even if that cannot be written down.
        with suppress(Problem):
            await database.write(sent_forms.settle, digest, led_to)
