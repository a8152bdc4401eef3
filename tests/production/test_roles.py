"""Walks the real route table with no key and with each role."""

import re

import pytest

from tests.production.fleet import ADMIN_KEY, bearer
from tests.support.api import A, ok, problem, running
from trodden.http.roles import GuardedRoute
from trodden.http.sessions import form_token
from trodden.server.app import create_api

ROLES = ("admin", "orchestrator", "viewer")
READS = ("GET", "HEAD")
# Adding to this opens a route to the world.
KEYLESS = re.compile(r"/healthz|/readyz|/sign-in|/static/.*")
LEAST_ROLE = {
    "viewer": """
        GET /v1/tasks                    GET /v1/tasks/{task}              GET /v1/tasks/{task}/paths
        GET /v1/tasks/{task}/steps       GET /v1/tasks/{task}/outcomes     GET /v1/tasks/{task}/audit
        GET /v1/tasks/{task}/lock        GET /v1/steps                     GET /v1/locks
        GET /v1/blocks                   GET /v1/learners                  GET /v1/export
        GET /metrics                     GET /openapi.json                 GET /v1/alerts
        GET /v1/traces/sources""",
    "orchestrator": """
        GET /v1/recommend                POST /v1/recommend                POST /v1/outcomes
        PUT /v1/tasks/{task}             POST /v1/import                   DELETE /v1/runs/{id}
        PATCH /v1/tasks/{task}/outcomes/{id}
        DELETE /v1/tasks/{task}/outcomes/{id}""",
    "admin": """
        DELETE /v1/tasks/{task}          PUT /v1/tasks/{task}/lock         DELETE /v1/tasks/{task}/lock
        PUT /v1/blocks/{step}            DELETE /v1/blocks/{step}          GET /v1/keys
        POST /v1/keys                    DELETE /v1/keys/{id}              POST /v1/alerts/{id}/dismiss
        DELETE /v1/users/{user}""",
}
# These take a body, but store nothing, or only end the caller's own session.
VIEWERS_MAY_POST = re.compile(r"/v1/analyze.*|/plans|/v1/tasks/\{task\}/evaluate|/sign-(in|out)")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with running(f"sqlite:///{tmp_path_factory.mktemp('roles') / 'trodden.db'}", admin_key=ADMIN_KEY) as api:
        api.http.follow_redirects = False
        made = [ok(api.http.post("/v1/keys", json={"role": r}, headers=bearer(ADMIN_KEY))) for r in ROLES]
        api.keys = {key["role"]: bearer(key["key"]) for key in made}
        yield api


@pytest.fixture(scope="module")
def table(guarded):
    """The roles of each method and path."""
    routes = create_api(guarded.service).routes
    assert [route for route in routes if not isinstance(route, GuardedRoute)] == []
    return {
        (method, route.path_format): (route.openapi_extra or {}).get("x-roles", ["admin"])
        for route in routes
        for method in route.methods
    }


def call(api, method, path, headers):
    # The dashboard checks a form's token before the role, so without one every role would be refused.
    token = form_token(api.service.signer, "")
    form = None if method in READS or path.startswith("/v1") else {"csrf": token}
    return api.http.request(method, re.sub(r"\{\w+\}", "x", path), headers=headers, data=form)


def test_the_contracts_routes_have_the_contracts_roles(table):
    for role, listed in LEAST_ROLE.items():
        for operation in re.findall(r"([A-Z]+) (\S+)", listed):
            assert set(table[operation]) == set(ROLES[: ROLES.index(role) + 1]), operation


def test_orchestrators_send_traces_and_runs(table):
    for (method, path), roles in table.items():
        if method == "POST" and path.startswith(("/v1/outcomes", "/v1/traces", "/v1/runs")):
            assert set(roles) == {"admin", "orchestrator"}, path


def test_a_viewer_changes_nothing(table):
    allowed = [path for (method, path), roles in table.items() if "viewer" in roles and method not in READS]
    assert [path for path in allowed if not VIEWERS_MAY_POST.fullmatch(path)] == []


@pytest.mark.parametrize("accept", ["*/*", "text/html"])
@pytest.mark.parametrize("credentials", [{}, bearer("trd_unknown")], ids=["no key", "unknown key"])
def test_without_a_key_only_the_listed_routes_answer(guarded, table, credentials, accept):
    for (method, path), roles in table.items():
        response = call(guarded, method, path, credentials | {"Accept": accept})
        assert ("anyone" in roles) == bool(KEYLESS.fullmatch(path)), path
        if "anyone" in roles:
            assert method != "GET" or response.status_code in (200, 404), path
        elif response.is_redirect and not path.startswith("/v1"):
            assert response.headers["location"].startswith("/sign-in"), path
        else:
            assert response.status_code == 401, (method, path)
            assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("role", ROLES)
def test_each_role_gets_what_the_route_says(guarded, table, role):
    for (method, path), roles in table.items():
        response = call(guarded, method, path, guarded.keys[role])
        refused = response.status_code == 403 and f"role is {role}" in response.text
        assert refused == (role not in roles), (method, path)
        assert response.status_code < 500, (method, path)
        assert response.status_code != 401 or "anyone" in roles, (method, path)


def test_an_orchestrator_declares_paths_and_sets_nothing_else(guarded):
    def put(**settings):
        return guarded.http.put("/v1/tasks/t", json=settings, headers=guarded.keys["orchestrator"])

    ok(put(paths=[A]))
    for setting in ({"learner": "ucb"}, {"auto_lock_at": 0.99}, {"cost_weight": None}):
        problem(put(paths=[A], **setting), 403, *setting)
