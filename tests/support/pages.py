"""Visits the dashboard without a browser, for what the server alone decides."""

import html
import re

from tests.support.api import ok

BROWSER = {"Accept": "text/html"}
TABS = ["", "/steps", "/outcomes", "/learned", "/try", "/audit", "/settings"]


def visit(api, url, status=200, **params):
    response = api.http.get(url, params=params or None, headers=BROWSER)
    assert response.status_code == status, words(response)
    assert response.headers["content-type"].startswith("text/html")
    return response


def words(response):
    """The text of the page's main part."""
    main = response.text.partition("<main")[2].partition(">")[2] or response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def token(api):
    """The session's form token. The sign-in page has one, and so has every page with a session or a form."""
    return re.search(r'name="csrf" value="(\w+)"', api.http.get("/tools", headers=BROWSER).text)[1]


def submit(api, url, headers=(), **fields):
    """Posts a form as the dashboard would, and follows the redirect."""
    return api.http.post(url, data={"csrf": token(api), **fields}, headers=BROWSER | dict(headers))


def make_keys(api):
    """A key for each role. From then on `api` has none, unless it is given one."""
    admin = ok(api.http.post("/v1/keys", json={"role": "admin", "name": "Ada"}))
    others = {
        role: ok(api.http.post("/v1/keys", json={"role": role}, headers=bearer(admin)))
        for role in ("viewer", "orchestrator")
    }
    return {"admin": admin, **others}


def bearer(key):
    return {"Authorization": f"Bearer {key['key']}"}


def block(api, step):
    """Blocks a tool on the Tools page, in spite of any warning."""
    response = submit(api, "/tools", step=step)
    warned = re.search(r'name="reviewed" value="(\w+)"', response.text)
    return submit(api, "/tools", step=step, reviewed=warned[1]) if warned else response
