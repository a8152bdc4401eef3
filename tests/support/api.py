"""A client that says in a word what a test does to the service."""

from contextlib import contextmanager
from datetime import UTC, datetime

from starlette.testclient import TestClient

from trodden.config import Config
from trodden.web.app import create_app

A, B, C = ["fetch", "parse"], ["browser", "parse"], ["cache", "llm"]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def problem(response, status, *words):
    """Asserts a problem+json answer whose detail has the words."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status
    for word in words:
        assert word in body["detail"], body
    return body


def runs(path, successes, failures=0, task="t", **fields):
    """Outcomes with their failures spread evenly, so that no part of the history looks like a change."""
    total = successes + failures
    failed = [(i + 1) * failures // total > i * failures // total for i in range(total)]
    return [{"task": task, "path": path, "success": not fails, **fields} for fails in failed]


class Api:
    """Works on the task "t" unless told another. `http` is the plain client."""

    def __init__(self, http):
        self.http = http

    def get(self, target, **params):
        return ok(self.http.get(target, params=params or None))

    def items(self, target, **params):
        """Every page of a list."""
        page = self.get(target, limit=1000, **params)
        items = page["items"]
        while page["next"]:
            page = self.get(target, limit=1000, cursor=page["next"], **params)
            items += page["items"]
        return items

    def put_task(self, task="t", **settings):
        return ok(self.http.put(f"/v1/tasks/{task}", json=settings))

    def report(self, outcomes):
        return ok(self.http.post("/v1/outcomes", json=outcomes))

    def recommend(self, task="t", **fields):
        return ok(self.http.post("/v1/recommend", json={"task": task, **fields}))

    def lock(self, path, task="t", **terms):
        return ok(self.http.put(f"/v1/tasks/{task}/lock", json={"path": path, **terms}))

    def paths(self, task="t"):
        return {tuple(item["path"]): item for item in self.items(f"/v1/tasks/{task}/paths")}

    def path(self, path, task="t"):
        return self.paths(task)[tuple(path)]

    def steps(self, task="t"):
        return {item["step"]: item for item in self.items(f"/v1/tasks/{task}/steps")}

    def actions(self, task="t"):
        """The audit list's actions, oldest first."""
        return [item["action"] for item in reversed(self.items(f"/v1/tasks/{task}/audit"))]


@contextmanager
def running(database_url, **config):
    """The whole application in this process, with its upkeep. `api.service` is its worker."""
    app = create_app(Config(database_url=database_url, **config))
    with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 1)) as http:
        api = Api(http)
        api.service = app.service
        yield api
