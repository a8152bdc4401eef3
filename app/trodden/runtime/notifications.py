"""Redis tells other workers to look at the database now, not at their next poll. It carries no data."""

import asyncio
import logging
import secrets
import time
from typing import TYPE_CHECKING

from trodden.storage.engines import SetupError

if TYPE_CHECKING:
    from redis.asyncio import Redis
    from redis.asyncio.client import PubSub

# Stands for blocks and keys. No task has this id.
GLOBAL = 0
RETRY_SECONDS = 0.5
PING_SECONDS = 2.0
# Notifications within this time go as one message.
GATHER_SECONDS = 0.01
MAX_IDS = 10_000

logger = logging.getLogger(__name__)


class Notifications:
    def __init__(self, url: str | None, channel: str) -> None:
        self._channel = f"trodden:{channel}"
        self._sender = secrets.token_hex(8)
        self._redis = None if url is None else _client(url)
        # None when there is no Redis to connect to.
        self.connected: bool | None = None if url is None else False
        self._to_tell: set[int] = set()
        self._heard: set[int] | None = set()
        self._something_to_tell, self._something_heard = asyncio.Event(), asyncio.Event()

    def tell(self, task_id: int) -> None:
        if self.connected and len(self._to_tell) < MAX_IDS:
            self._to_tell.add(task_id)
            self._something_to_tell.set()

    async def heard(self) -> set[int] | None:
        """The ids told of since the last call, once there is one. None if some may have been missed."""
        await self._something_heard.wait()
        self._something_heard.clear()
        heard, self._heard = self._heard, set()
        return heard

    async def run(self) -> None:
        """Connects, and connects again, until cancelled."""
        warned = False
        while self._redis is not None:
            try:
                async with self._redis.pubsub() as subscription, asyncio.TaskGroup() as group:
                    await subscription.subscribe(self._channel)
                    # A server that refuses the channel, or is frozen, only shows it by its reply.
                    if await subscription.get_message(timeout=PING_SECONDS) is None:
                        raise TimeoutError
                    logger.info("Connected to Redis")
                    self.connected, warned = True, False
                    self._hear(None)
                    group.create_task(self._listen(subscription))
                    group.create_task(self._publish(self._redis))
            except Exception as error:
                if not warned:
                    cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
                    logger.warning("Redis is away (%s); polling keeps workers in step", type(cause).__name__)
                self.connected, warned = False, True
            await asyncio.sleep(RETRY_SECONDS)

    async def close(self) -> None:
        if self._redis is not None:
            await self._redis.aclose()

    async def _listen(self, subscription: "PubSub") -> None:
        alive_at = time.monotonic()
        while True:
            message = await subscription.get_message(timeout=PING_SECONDS)
            if message is None:
                # A frozen server keeps the connection open, so only a missing reply gives it away.
                if time.monotonic() - alive_at > 3 * PING_SECONDS:
                    raise TimeoutError
                await subscription.ping()
                continue
            alive_at = time.monotonic()
            if message["type"] == "message":
                sender, _, ids = message["data"].decode(errors="replace").partition(" ")
                if sender != self._sender:
                    self._hear({int(word) for word in ids.split() if word.isdecimal() and len(word) < 19})

    def _hear(self, ids: set[int] | None) -> None:
        if ids is None or self._heard is None or len(self._heard) >= MAX_IDS:
            self._heard = None
        else:
            self._heard |= ids
        self._something_heard.set()

    async def _publish(self, redis: "Redis") -> None:
        while True:
            await self._something_to_tell.wait()
            self._something_to_tell.clear()
            ids, self._to_tell = self._to_tell, set()
            await redis.publish(self._channel, " ".join([self._sender, *map(str, ids)]))
            await asyncio.sleep(GATHER_SECONDS)


def _client(url: str) -> "Redis":
    from redis.asyncio import Redis

    try:
        client: Redis = Redis.from_url(url, socket_timeout=5, socket_connect_timeout=2)
    except ValueError:
        raise SetupError("The Redis URL cannot be read. Give redis://HOST:PORT.") from None
    return client
