import re
import time

import pytest

from tests.support.api import A, ok, problem, running, runs
from tests.support.pages import BROWSER, bearer, block, make_keys, submit, token, visit, words
from tests.support.servers import wait_for
from tests.traces.clock import all_tables_as_text
from trodden.dashboard.routes import ROUTERS

PAGES = [route for router in ROUTERS for route in router.routes]


def signed_in(api):
    return api.http.get("/", headers=BROWSER).url.path == "/"


def test_a_browser_is_sent_to_sign_in_and_the_api_keeps_its_401(api):
    keys = make_keys(api)
    assert visit(api, "/audit", before=3).url.params["next"] == "/audit?before=3"
    problem(api.http.get("/"), 401)
    for asset in re.findall(r'"(/static/[^"]+)"', visit(api, "/sign-in").text):
        assert "immutable" in api.http.get(asset).headers["cache-control"]
    submit(api, "/sign-in", key=keys["admin"]["key"])
    assert signed_in(api)
    for url in ("/v1/tasks", "/v1/nothing", "/metrics", "/openapi.json"):
        problem(api.http.get(url, headers=BROWSER), 401)


@pytest.mark.parametrize(("origin", "secure"), [("http://127.0.0.1", False), ("https://127.0.0.1", True)])
def test_the_cookie_is_guarded_and_holds_no_key(api, origin, secure):
    key = make_keys(api)["viewer"]["key"]
    cookie = submit(api, "/sign-in", {"Origin": origin}, key=key).history[0].headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert ("Secure" in cookie) == secure
    assert key not in cookie


def test_signing_in_leads_only_to_the_dashboard(api):
    key = make_keys(api)["viewer"]["key"]
    for wanted in ("//other.invalid", "/\\other.invalid", "https://other.invalid", "/\t/other.invalid"):
        fields = {"csrf": token(api), "key": key, "next": wanted}
        assert api.http.post("/sign-in", data=fields, follow_redirects=False).headers["location"] == "/"


def test_a_session_that_is_altered_expired_or_taken_from_a_backup_is_none(api, monkeypatch):
    key = make_keys(api)["admin"]["key"]
    submit(api, "/sign-in", key=key)
    [(name, value)] = api.http.cookies.items()
    api.http.cookies.clear()
    backup = all_tables_as_text(api)
    assert value not in backup
    for cookie in (*re.findall(r"\w{32,}", backup), "", "...", value[:-1], value):
        response = api.http.get("/", headers=BROWSER | {"Cookie": f"{name}={cookie}"})
        assert (response.url.path == "/") == (cookie == value)
    expired = time.time() + 7 * 24 * 3600 + 2
    monkeypatch.setattr(time, "time", lambda: expired)
    assert api.http.get("/", headers=BROWSER | {"Cookie": f"{name}={value}"}).url.path == "/sign-in"


def test_a_session_holds_at_another_replica_until_its_key_is_revoked(database_url):
    with running(database_url) as one, running(database_url) as other:
        keys = make_keys(one)
        wait_for(lambda: not signed_in(other), "the first key to reach the replica")
        submit(one, "/sign-in", key=keys["viewer"]["key"])
        other.http.cookies.update(one.http.cookies)
        assert signed_in(other)
        assert token(other) == token(one)
        one.http.delete(f"/v1/keys/{keys['viewer']['id']}", headers=bearer(keys["admin"]))
        assert not signed_in(one)
        wait_for(lambda: not signed_in(other), "the revocation to reach the replica")


def test_signing_out_ends_that_session_at_every_replica_and_no_other(database_url, monkeypatch):
    with running(database_url) as one, running(database_url) as other:
        key = make_keys(one)["admin"]["key"]
        wait_for(lambda: not signed_in(other), "the first key to reach the replica")
        submit(other, "/sign-in", key=key)
        elsewhere = dict(other.http.cookies)
        submit(one, "/sign-in", key=key)
        copied, csrf = dict(one.http.cookies), token(one)
        other.http.cookies = copied
        assert signed_in(other)
        submit(one, "/sign-out")
        for replica in (one, other):
            replica.http.cookies = copied
            assert submit(replica, "/keys", role="admin", csrf=csrf).url.path == "/sign-in"
            replica.http.cookies = elsewhere
            assert signed_in(replica)
        assert len(ok(one.http.get("/v1/keys", headers=bearer({"key": key})))["items"]) == 3
        wait_for(lambda: other.service.shared.version == one.service.shared.version)
        assert signed_in(other)
        monkeypatch.setattr(type(other.service.database), "away", True)
        assert signed_in(other)
        other.http.cookies = copied
        assert not signed_in(other)


def test_an_older_tab_signs_out_and_another_site_does_not(api):
    key = make_keys(api)["viewer"]["key"]
    submit(api, "/sign-in", key=key)
    older, replaced = token(api), dict(api.http.cookies)
    submit(api, "/sign-in", key=key)
    assert submit(api, "/sign-out", {"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert signed_in(api)
    assert "You are signed out" in submit(api, "/sign-out", csrf=older).text
    assert not signed_in(api)
    api.http.cookies = replaced
    assert not signed_in(api)


def test_a_form_that_is_sent_twice_makes_one_key_and_shows_it_twice(stored, monkeypatch):
    def form():
        hidden = re.findall(r'name="(csrf|once)" value="(\w+)"', visit(stored, "/keys").text)
        return dict(hidden) | {"role": "admin"}

    def send(fields):
        """As in a double click, whose first answer the browser drops."""
        before = dict(stored.http.cookies)
        shown = words(stored.http.post("/keys", data=fields, headers=BROWSER))
        stored.http.cookies = before
        return re.search(r"trd_\S+|cannot be shown again", shown)[0]

    forms = [form(), form()]
    keys = [{send(fields), send(fields)} for fields in forms]
    assert [len(shown) for shown in keys] == [1, 1]
    first = bearer({"key": keys[0].pop()})
    assert len(ok(stored.http.get("/v1/keys", headers=first))["items"]) == 2
    monkeypatch.setattr("trodden.access.keys.SHOWN_SECONDS", 0)
    assert send(forms[1]) == "cannot be shown again"


def test_a_form_needs_its_own_session_and_site(api):
    key = make_keys(api)["admin"]
    submit(api, "/sign-in", key=key["key"])
    earlier = token(api)
    submit(api, "/sign-in", key=key["key"])
    for csrf in ("", "é", earlier):
        assert submit(api, "/tools", step="fetch", csrf=csrf).status_code == 403
    for headers in ({"Origin": "http://other.invalid"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert submit(api, "/tools", headers, step="fetch").status_code == 403
    assert api.http.get("/v1/blocks", headers=bearer(key)).json()["items"] == []
    block(api, "fetch")
    assert api.http.get("/v1/blocks", headers=bearer(key)).json()["items"][0]["actor"].startswith("Ada")


@pytest.mark.parametrize("role", ["viewer", "orchestrator"])
def test_the_server_refuses_every_control_to_all_but_admins(api, role):
    api.report(runs(A, 1))
    submit(api, "/sign-in", key=make_keys(api)[role]["key"])
    posts = {route.path for route in PAGES if "POST" in route.methods} - {"/sign-in", "/sign-out", "/plans"}
    assert len(posts) >= 6
    for path in posts:
        response = submit(api, path.format(task="t", id="x"))
        assert (response.status_code, "needs admin" in words(response)) == (403, True), path
    for url in ("/keys", "/tasks/t/steer", "/tasks/t/steer/release"):
        visit(api, url, 403)


def test_every_page_names_its_roles_and_stays_out_of_the_description():
    assert all(route.openapi_extra["x-roles"] and not route.include_in_schema for route in PAGES)


def test_the_first_key_is_an_admins(api):
    assert "first key must be an admin's" in words(submit(api, "/keys", role="viewer"))
    for field, terms in (("role", {"role": "viewer"}), ("tasks", {"role": "admin", "tasks": ["a.*"]})):
        problem(api.http.post("/v1/keys", json=terms), 422, f"{field}: the first key must be an admin's")
    assert api.items("/v1/keys") == []
    submit(api, "/keys", role="admin")
    viewer = {"key": re.search(r"trd_\S+", words(submit(api, "/keys", role="viewer", name="Wall")))[0]}
    assert api.http.get("/v1/tasks", headers=bearer(viewer)).is_success
    submit(
        api, "/keys", revoke=re.search(r'value="(\w+)" aria-label="Revoke Wall', visit(api, "/keys").text)[1]
    )
    problem(api.http.get("/v1/tasks", headers=bearer(viewer)), 401)
