"""A real server for the client's tests, and a relay before it that can fail in chosen ways."""

import atexit
import json
import tempfile
import threading
import uuid
from contextlib import ExitStack
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.api import Api
from tests.support.servers import Server

# Long enough that a busy machine is never taken for a server that is away.
PATIENT = 60
# It leaves out what has failed, where `auto` may choose a retry.
PLAIN_LEARNER = "thompson"

# The scenarios that the two clients must play alike.
both_clients = pytest.mark.parametrize("flavour", ["python", "typescript"])


@cache
def shared_server():
    """One process for all of these tests. Each test has a task of its own."""
    stack = ExitStack()
    atexit.register(stack.close)
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    return stack.enter_context(Server(f"sqlite:///{folder}/trodden.db"))


class Task(Api):
    """A new task's name, and what the server holds for it."""

    def __init__(self, server=None, name=None):
        self.server = server or shared_server()
        super().__init__(self.server.http)
        self.name = name or f"task-{uuid.uuid4().hex}"

    def outcomes(self, flushing=None):
        """Oldest first."""
        assert flushing is None or flushing.flush(PATIENT)
        if self.http.get(f"/v1/tasks/{self.name}").status_code == 404:
            return []
        return self.items(f"/v1/tasks/{self.name}/outcomes")[::-1]

    def prefer(self, first, *others):
        """`first` is suggested wherever it fits, and the others only where it does not or has failed."""
        self.put_task(self.name, paths=[first, *others], learner=PLAIN_LEARNER)
        self.lock(first, self.name, k=1 - 1e-12)


class Relay(ThreadingHTTPServer):
    """`mode` is "pass", "hang", "cut", "lose-answer", or the status of an answer that is not Trodden's.

    In the mode "older" it is a server from before jobs.
    """

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = server.http, f"http://127.0.0.1:{self.server_port}"
        self.mode, self.most_bytes, self.seen = "pass", 2**30, []
        self.tasks_named, self.cut_target = [], None
        self.ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def bodies(self, target):
        return [json.loads(body) for path, body in self.seen if path == target]

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        mode = 413 if len(body) > relay.most_bytes else relay.mode
        mode = "cut" if self.path == relay.cut_target else mode
        relay.seen.append((self.path, body))
        relay.tasks_named.append(self.headers.get("Trodden-Task"))
        if mode == "hang":
            relay.ended.wait()
        elif isinstance(mode, int):
            self.answer(mode, b"<html>A proxy's page</html>")
        elif mode == "older":
            self.answer(*self.as_older(body))
        elif mode != "cut":
            response = relay.upstream.request(self.command, self.path, content=body)
            if mode == "pass":
                self.answer(response.status_code, response.content)

    do_GET = do_POST = do_PUT = do_PATCH = relay

    def as_older(self, body):
        if self.path == "/v1/next":
            return 404, json.dumps({"type": "not-found", "detail": "There is no such route."}).encode()
        sent, later = json.loads(body or "{}"), ("tried", "attempts", "job", "gave_up", "text")
        for index, item in enumerate(sent) if isinstance(sent, list) else [(None, sent)]:
            place = "" if index is None else f"[{index}]."
            if unknown := [field for field in item if field in later]:
                detail = "; ".join(f"{place}{field}: unknown field; leave it out" for field in unknown)
                return 422, json.dumps({"type": "invalid", "detail": detail, "index": index}).encode()
        response = self.server.upstream.request(self.command, self.path, content=body)
        newer = ("plan", "job_success", "give_up", "attempts")
        answer = {field: value for field, value in response.json().items() if field not in newer}
        return response.status_code, json.dumps(answer).encode()

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
