"""Bodies past the usual limit, of which a worker holds one at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.requests import Request

from trodden.domain import limits
from trodden.domain.errors import Problem, unavailable
from trodden.http.bodies import Inflater, is_gzip

TOO_LARGE = f"body: the limit is {limits.TRACE_BYTES // 2**20} MiB, also after gzip. Send smaller batches."
# For its turn and its last byte, so that a sender that stalls does not keep the others out.
PATIENCE_SECONDS = 30
# Gzip unpacks to a thousand times its size at most, so a piece cannot go far past a limit.
PIECE_BYTES = 2**13


class LargeBodies:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytearray]:
        """A large one keeps its turn until the block ends."""
        if int(request.headers.get("content-length", 0)) > limits.TRACE_BYTES:
            raise Problem(413, "too-large", TOO_LARGE)
        inflater = Inflater(limits.TRACE_BYTES, TOO_LARGE) if is_gzip(request) else None
        body, sent, has_turn = inflater.body if inflater else bytearray(), 0, False
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(None) as patience:
                    async for piece in _pieces(request):
                        if (sent := sent + len(piece)) > limits.TRACE_BYTES:
                            raise Problem(413, "too-large", TOO_LARGE)
                        if len(body) > limits.BODY_BYTES and not has_turn:
                            patience.reschedule(asyncio.get_running_loop().time() + PATIENCE_SECONDS)
                            has_turn = await self._turn.acquire()
                            held.callback(self._turn.release)
                        if inflater:
                            await asyncio.to_thread(inflater.feed, piece)
                        else:
                            body += piece
            except TimeoutError:
                raise unavailable(
                    "This large body did not get its turn, or did not arrive, in time."
                ) from None
            yield inflater.whole() if inflater else body


async def _pieces(request: Request) -> AsyncIterator[bytes]:
    async for chunk in request.stream():
        for start in range(0, len(chunk), PIECE_BYTES):
            yield chunk[start : start + PIECE_BYTES]
