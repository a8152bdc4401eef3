"""Real Chromium on a real server. A test file gets these fixtures with:

    pytest_plugins = ["tests.support.browser"]

A test that uses `page` fails on any console error, script error or breach of the content security policy.
"""

import shutil
import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from tests.conftest import require
from tests.support.api import Api
from tests.support.servers import wait_for
from trodden.config import Config
from trodden.web.app import create_app

PHONE = {"width": 360, "height": 740}
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-sync"]
# Only keeps a broken test from hanging.
PATIENCE_MS = 60_000


@contextmanager
def serving(database_url, **config):
    """An `Api` whose `url` a browser can reach. A thread starts much sooner than a process does."""
    app = create_app(Config(database_url=database_url, **config))
    server = uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=2))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_for(lambda: server.started, "the server")
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                api = Api(http)
                api.url, api.service = url, app.service
                yield api
        finally:
            server.should_exit = True
            thread.join()


# Not for the session: while Playwright is open its event loop runs, and `asyncio.run` cannot.
@pytest.fixture(scope="module")
def chromium():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = require(next(found, None), "Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def site(sqlite_url):
    with serving(sqlite_url) as api:
        yield api


@pytest.fixture
def page(chromium, site):
    """`page.goto("/")` reaches `site`. Its timers can be moved on with `page.clock`."""
    faults = []

    def note(message):
        # A refused form is a page with an error's status, which the console also reports.
        refusal = (
            message.text.startswith("Failed to load resource") and "/static/" not in message.location["url"]
        )
        if message.type == "error" and not refusal:
            faults.append(message.text)

    with chromium.new_context(base_url=site.url) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.clock.install()
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent.url))
        yield page
    assert not faults


def press(page, name):
    """Clicks the button or link of this name, and waits for the page that it leads to."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).or_(
            page.get_by_role("link", name=name, exact=True)
        ).click()


def sign_in(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    press(page, "Sign in")


def let_refresh(page):
    """Moves the clock on to the page's next refresh. Wait for its effect with `expect`."""
    page.clock.fast_forward(15_000)


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
