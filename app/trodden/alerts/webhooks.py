"""Sending alerts to the server's webhooks, signed as Standard Webhooks are."""

import asyncio
import hashlib
import html
import logging
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import httpx
import orjson
from standardwebhooks import Webhook

from trodden.alerts import outbox, store
from trodden.alerts.alert import Alert, text_of
from trodden.alerts.outbox import Message
from trodden.storage.database import Database

TIMEOUT_SECONDS = 10
# What a chat would make a mention or a link of, even within code.
_LIVE = re.compile(r"@|:(?=//)|(?<=www)\.", re.IGNORECASE)

logger = logging.getLogger(__name__)


def inert(name: str) -> str:
    """As code in Slack's markup, which it cannot break out of."""
    return "`" + _LIVE.sub("\\g<0>\u200b", html.escape(name.replace("`", "'"), quote=False)) + "`"


def body_of(message: Message, alerts: Sequence[Alert]) -> bytes:
    """The first alert, with a `text` that speaks of them all. It is the same at every attempt."""
    if message.state == "open":
        alerts = [alert._replace(resolution=None, resolved_at=None) for alert in alerts]
    text = text_of(alerts, inert)
    if message.state == "open" and message.still_open > len(alerts):
        text += f" That makes {message.still_open:,} tasks."
    elif message.state == "resolved" and message.still_open:
        text += f" It is still open in {message.still_open:,} more."
    shown = [alert.show() for alert in alerts]
    return orjson.dumps(shown[0] | {"text": text, "open_tasks": message.still_open, "alerts": shown})


class Sender:
    """For one webhook, so that a slow one holds up no other."""

    def __init__(self, database: Database, url: str, secret: str | None) -> None:
        self._database, self._url, self._signer = database, httpx.URL(url), secret and Webhook(secret)
        # A webhook's URL is often its password, so it is neither stored nor logged.
        self.target = hashlib.sha256(url.encode()).hexdigest()

    async def send_due(self) -> None:
        if not (incidents := await self._database.read(outbox.due_incidents, self.target)):
            return
        # Making a client reads the certificates from disk, which the event loop must not wait for.
        async with await asyncio.to_thread(httpx.AsyncClient, timeout=None) as http:
            for incident in incidents:
                if message := await self._database.write(outbox.claim, self.target, incident):
                    await self._send(http, message)

    async def _send(self, http: httpx.AsyncClient, message: Message) -> None:
        alerts = await self._database.read(store.numbered, message.numbers)
        fault = await self._post(http, message.id, body_of(message, alerts)) if alerts else None
        is_late = time.time() - message.made_at > outbox.GIVE_UP_SECONDS
        if fault:
            then = "It is given up" if is_late else "It will be sent again"
            logger.warning(
                "The webhook at %s did not take %s (%s). %s", self._url.host, message.id, fault, then
            )
        await self._database.write(outbox.settle, message, is_late or not fault)

    async def _post(self, http: httpx.AsyncClient, id: str, body: bytes) -> str | None:
        """What went wrong, if anything did. Redirects are not followed, and the answer is not read."""
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if self._signer:
            headers["webhook-signature"] = self._signer.sign(id, now, body.decode())
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                http.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                return None if response.is_success else f"status {response.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__
