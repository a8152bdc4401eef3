"""The server, as the commands reach it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, unquote

import httpx
import orjson

from trodden.cli.output import Failure
from trodden.http.task_header import task_header

TRIES_WHEN_BUSY = 10


class ServerRefusal(Failure):
    """The server answered with a problem."""

    def __init__(self, response: httpx.Response) -> None:
        try:
            problem = response.json()
            detail, index = str(problem["detail"]), problem.get("index")
        except (ValueError, KeyError, TypeError):
            detail, index = f"the answer was {response.status_code}, and not Trodden's. Check --url.", None
        if response.status_code == 401:
            detail += " Set TRODDEN_KEY to a key."
        super().__init__(detail)
        self.status = response.status_code
        # Which item of an array is at fault.
        self.index: int | None = index


def segment(name: str) -> str:
    """A name as part of a URL. Dots are escaped too, or a step named '..' would climb the path."""
    return quote(name, safe="").replace(".", "%2E")


def task_url(task: str) -> str:
    return f"/v1/tasks/{segment(task)}"


def address_of(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url if "://" in url else f"http://{url}")
        if address.host and address.scheme in ("http", "https"):
            return address
    raise Failure("--url cannot be read. Give http://HOST:PORT.")


def key_header() -> dict[str, str]:
    key = os.environ.get("TRODDEN_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise Failure("TRODDEN_KEY holds characters that no key has. Copy the key again.")
    return {"Authorization": f"Bearer {key}"} if key else {}


def _name_task(request: httpx.Request) -> None:
    """Puts in the header the task that the URL names."""
    path = request.url.raw_path.decode().partition("?")[0]
    in_path = unquote(path.partition("/v1/tasks/")[2].partition("/")[0])
    request.headers.update(task_header(in_path or request.url.params.get("task")))


class Remote:
    def __init__(self, url: str) -> None:
        address, timeout = address_of(url), httpx.Timeout(120, connect=5)
        self._http = httpx.Client(base_url=address, headers=key_header(), timeout=timeout)
        self._http.event_hooks["request"].append(_name_task)
        self._shown = address.copy_with(username=None, password=None)

    def call(self, method: str, target: str, body: Any = None, task: object = None) -> Any:
        """Only for requests that are harmless to repeat, since a busy server is asked again."""
        content = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        for tries_left in reversed(range(TRIES_WHEN_BUSY)):
            try:
                response = self._http.request(method, target, content=content, headers=task_header(task))
            except httpx.TransportError as error:
                raise self._unreachable(error) from None
            if response.status_code != 503 or not tries_left:
                break
            time.sleep(1)
        if not response.is_success or (
            response.content and "json" not in response.headers.get("content-type", "")
        ):
            raise ServerRefusal(response)
        return response.json() if response.content else None

    def find(self, target: str) -> Any:
        """None if it is not there."""
        try:
            return self.call("GET", target)
        except ServerRefusal as refusal:
            if refusal.status != 404:
                raise
            return None

    def stream(self, target: str, params: dict[str, str]) -> Iterator[bytes]:
        with self._streaming("GET", target, params=params) as response:
            yield from response.iter_bytes()

    def json_lines(self, target: str, body: Any) -> Iterator[Any]:
        with self._streaming(
            "POST", target, json=body, headers={"Accept": "application/x-ndjson"}
        ) as response:
            yield from map(orjson.loads, response.iter_lines())

    @contextmanager
    def _streaming(self, method: str, target: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, target, **options) as response:
                if not response.is_success:
                    response.read()
                    raise ServerRefusal(response)
                yield response
        except httpx.TransportError as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: httpx.TransportError) -> Failure:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return Failure(
                f"no server answers at {self._shown}. Start one with `trodden serve`, or give --url."
            )
        return Failure(
            f"the connection to {self._shown} broke before the work was done. Run the command again."
        )
