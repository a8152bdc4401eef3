from playwright.sync_api import expect

from tests.runs.leading import TRACEBACK, Led, led
from tests.support.browser import PHONE, let_refresh, press, scrolls_sideways
from tests.support.pages import visit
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

    site.put_task("sums", paths=[["load", "total"]])
    failing = Led(site, "sums", goal='Add 100% of "Käse"', id="ledger-7", invariants=["Ship it"])
    failing.step(), failing.fail()
    page.goto("/runs")
    rows = page.locator("tbody tr")
    expect(rows.first).to_contain_text("total just failed")
    press(page, "Succeeded")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(run.started["id"])
    page.get_by_label("Goal, id or task").fill("LEDGER")
    press(page, "Search")
    expect(page.get_by_text("No run matches.")).to_be_visible()
    press(page, "All")
    while failing.next:
        failing.fail()
    press(page, 'Add 100% of "Käse"')
    expect(page.locator("#path")).to_contain_text("1 of 2 done")
    expect(page.locator("#path .failed bdi")).to_have_text("total")
    expect(page.locator("#where-it-stands")).to_contain_text("dead end")


def test_a_search_looks_in_goals_ids_and_tasks_only(stored):
    stored.put_task("sums", paths=[["load"]])
    Led(stored, "sums", goal='Add 100% of "Käse" in a/b\\c', id="ledger-7", invariants=["Quietly"])
    for words, found in (
        ('100% "käse" a/b\\c', True),
        ("SUMS ger-7", True),
        *((words, False) for words in ("quietly", "goal", "1_0", "a%f", "add nothing")),
    ):
        assert ("ledger-7" in visit(stored, "/runs", q=words).text) is found, words
    visit(stored, "/runs", 422, q="\0")
    visit(stored, "/runs?status=lost", 422)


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
