from playwright.sync_api import expect

from tests.runs.leading import TRACEBACK, Led, led
from tests.support.browser import PHONE, let_refresh, press, scrolls_sideways
from trodden.dashboard.views import runs as pages

pytest_plugins = ["tests.support.browser"]

HOSTILE = "<img src=x onerror=alert(1)>" + "w" * 150


def test_a_run_is_followed_from_the_list_to_its_end(site, page):
    page.goto("/runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    run = led(site, "fetch parse")
    page.goto("/tasks/t/runs")
    press(page, "Ship it")
    expect(page.locator("#next")).to_contain_text("fetch")
    run.step(), run.milestone("Fetched 40 pages")
    for failures in range(4):
        if failures == 3:
            site.put_task(paths=[["fetch", "parse"], ["cache", "llm"]])
        run.fail(stderr=TRACEBACK, thought="clear the cache")
    let_refresh(page)
    expect(page.locator("#stuck")).to_contain_text("leaves this path")
    expect(page.locator("#next")).to_contain_text("cache")
    expect(page.locator("#context")).to_contain_text("cart.py:41")
    expect(page.locator("#milestones")).to_contain_text("chain verified")
    page.locator("#step-2 summary").click()
    expect(page.locator("#step-2 pre")).to_be_visible()
    run.step(), run.step(), run.finish()
    let_refresh(page)
    expect(page.locator("#where-it-stands")).to_contain_text("succeeded")
    expect(page.locator("#stuck")).to_have_count(0)


def test_users_text_stays_text_and_fits_a_phone(site, page, monkeypatch):
    monkeypatch.setattr(pages, "ROWS", 2)
    site.put_task("w" * 200, paths=[[HOSTILE]])
    run = Led(site, "w" * 200, goal=HOSTILE, invariants=[HOSTILE])
    run.milestone(HOSTILE)
    for _ in range(3):
        run.fail(stderr=f"{HOSTILE}\n{HOSTILE}!", thought=HOSTILE)
    page.set_viewport_size(PHONE)
    for url in ("/runs", run.url.removeprefix("/v1")):
        page.goto(url)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert (page.locator("main img").count(), scrolls_sideways(page)) == (0, False)
    expect(page.locator(".run-steps > li")).to_have_count(2)
    press(page, "Older")
    assert [item.get_attribute("id") for item in page.locator(".run-steps > li").all()] == ["step-1"]
