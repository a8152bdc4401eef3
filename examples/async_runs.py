"""Concurrent runs that call their own tools, with a timeout, a context and a reward.

Start `trodden serve`, then: python examples/async_runs.py
"""

import asyncio
import bz2
import lzma
import zlib

from trodden_client import Trodden

PACKERS = {"zlib": zlib.compress, "bz2": bz2.compress, "lzma": lzma.compress}


async def pack(trodden: Trodden, data: bytes) -> bytes:
    paths = [[name] for name in PACKERS]
    async with trodden.run("pack", candidates=paths, context={"bytes": len(data)}) as run:
        packed = data
        for name in run.path:
            with run.step(name):
                packed = await asyncio.wait_for(asyncio.to_thread(PACKERS[name], packed), timeout=30)
        run.reward = max(0, 1 - len(packed) / len(data))
    print(f"{len(data)} bytes became {len(packed)} by {' > '.join(run.path)}")
    return packed


async def main() -> None:
    async with Trodden() as trodden:
        tables = [str(list(range(rows))).encode() for rows in range(100, 1300, 100)]
        await asyncio.gather(*(pack(trodden, table) for table in tables))


asyncio.run(main())
