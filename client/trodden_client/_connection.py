"""One process's connection to the server."""

import json
import threading
import time
from typing import Any
from urllib.parse import quote

import httpx

from trodden_client._cleaning import nfc
from trodden_client._errors import Refused, TroddenError, Unavailable
from trodden_client._warnings import logger

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
# A client that nobody has called for so long stops watching for the server.
WATCH_SECONDS = 600
NAME_CHARACTERS = 200
_ABOUT_THE_REQUEST = (400, 404, 409, 413, 422)
_GATEWAY_ERRORS = (502, 504)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def address_of(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError("Trodden's url (or TRODDEN_URL) cannot be read. Give http://HOST:PORT.")
    return address


def encode(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()


class Connection:
    def __init__(self, address: httpx.URL, key: str, timeout: float) -> None:
        self._address, self._key, self._timeout = address, key, timeout
        self._shown = address.copy_with(username=None, password=None)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._http: httpx.Client | None = None
        # Why the server is taken to be away, while it is.
        self._away: str | None = None
        self._pause, self._last_asked = FIRST_PAUSE, 0.0

    def _connect(self) -> httpx.Client:
        headers = {"Content-Type": "application/json"}
        return httpx.Client(
            base_url=self._address,
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            # Waiting for a pooled connection would look like a server that is away.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            # A proxy's loopback is not ours.
            trust_env=self._address.host not in _LOOPBACK,
        )

    def open(self) -> httpx.Client:
        with self._lock:
            self._http = self._http or self._connect()
            return self._http

    def close(self) -> None:
        self._closed.set()
        if self._http is not None:
            self._http.close()

    def ask(self, method: str, target: str, body: object, task: str) -> Any:
        """For a caller who waits. While the server is away this fails at once, and a thread looks for it."""
        self._last_asked = time.monotonic()
        if away := self._away:
            raise Unavailable(away)
        content = None if body is None else encode(body)
        try:
            response = self._exchange(method, target, content, self._timeout, task)
        except Unavailable as error:
            self._start_watching(str(error))
            raise
        self._pause = FIRST_PAUSE
        return self._read(response)

    def send(self, method: str, target: str, content: bytes | None, timeout: float, task: str) -> Any:
        """For background work, which keeps its own pace."""
        return self._read(self._exchange(method, target, content, timeout, task))

    def _exchange(
        self, method: str, target: str, content: bytes | None, timeout: float, task: str = ""
    ) -> httpx.Response:
        """Only for requests that are harmless to repeat. A proxy may choose a replica by `task`."""
        # Cut, so that a name that is too long gets the server's refusal and not the proxy's.
        name = quote(nfc(str(task))[:NAME_CHARACTERS], safe="", errors="replace")
        headers = {"Trodden-Task": name} if name else None

        def request() -> httpx.Response:
            return self.open().request(method, target, content=content, headers=headers, timeout=timeout)

        try:
            try:
                response = request()
            except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                # The server may have closed an idle connection just as it was used.
                response = request()
        # httpx raises RuntimeError where another thread has closed the client.
        except (httpx.HTTPError, OSError, RuntimeError) as error:
            raise Unavailable(f"Trodden does not answer at {self._shown} ({type(error).__name__}).") from None
        if response.status_code in _GATEWAY_ERRORS:
            raise Unavailable(f"Trodden does not answer at {self._shown} (HTTP {response.status_code}).")
        return response

    def _read(self, response: httpx.Response) -> Any:
        status = response.status_code
        try:
            answer: Any = None if status == 204 else response.json()
            if response.is_success:
                return answer
            detail, kind, index = str(answer["detail"]), str(answer["type"]), answer.get("index")
        except (ValueError, KeyError, TypeError):
            if status == 413:
                raise Refused("body: a proxy finds it too large.", "too-large", status) from None
            raise Unavailable(f"The answer from {self._shown} (HTTP {status}) is not Trodden's.") from None
        # "not-found" is an unknown route, so it tells of the url and not of the request.
        if status in _ABOUT_THE_REQUEST and kind != "not-found":
            raise Refused(detail, kind, status, index)
        mend = " Give `key`, or set TRODDEN_KEY." if status == 401 else ""
        raise Unavailable(f"Trodden at {self._shown} answered {status}: {detail}{mend}")

    def _start_watching(self, cause: str) -> None:
        with self._lock:
            if self._away:
                return
            self._away = cause
        try:
            threading.Thread(target=self._watch, name="trodden-watch", daemon=True).start()
        except RuntimeError:
            self._away = None

    def _watch(self) -> None:
        while not self._closed.wait(self._pause) and time.monotonic() - self._last_asked < WATCH_SECONDS:
            # Only a real answer resets the pause, so a server that is alive but slow is tried seldom too.
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            try:
                self._exchange("GET", "/healthz", None, self._timeout)
            except TroddenError:
                continue
            logger.info("Trodden answers again at %s.", self._shown)
            break
        self._away = None
