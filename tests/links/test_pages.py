"""The graph and the card, in Chromium."""

from playwright.sync_api import expect

from tests.links.test_service import PATHS, seasoned
from tests.support.api import A, C, ok, runs
from tests.support.browser import PHONE, press, scrolls_sideways
from tests.support.pages import bearer, make_keys, submit, words

pytest_plugins = ["tests.support.browser"]

MARKUP = '<b>us & "eu"<img src=x> and a long tail'


def fill(api):
    seasoned(api, "eu")
    seasoned(api, "legacy", best=C)
    for name in ("us", "asia", "gone", MARKUP):
        api.put_task(name, paths=PATHS)
    api.put_task("us", links=["eu"])
    api.put_task("asia", links=["us"])
    api.put_task("eu", links=["asia"])
    api.put_task(MARKUP, links=["gone"])
    ok(api.http.delete("/v1/tasks/gone"))
    api.put_task("new", paths=PATHS)
    api.report(runs(A, 38, 2, task="new") + runs(C, 6, 6, task="new"))


def test_an_admin_links_a_task_and_sees_the_graph(page, site):
    page.goto("/links")
    expect(page.get_by_text("No task learns from another")).to_be_visible()
    fill(site)
    page.goto("/tasks/new/settings")
    page.get_by_label("Learns from").fill("eu\nnowhere")
    press(page, "Save settings")
    expect(page.get_by_text("there is no task named 'nowhere'").first).to_be_visible()
    page.get_by_label("Learns from").fill("eu\nlegacy")
    press(page, "Save settings")
    page.goto("/tasks/new")
    card = page.locator("#linked-tasks")
    like, misleading = site.get("/v1/tasks/new/links")["links"]
    expect(card.get_by_role("row", name="eu")).to_contain_text(f"{like['weight']:.2f}")
    assert misleading["weight"] < 0.2 < like["weight"]
    expect(card.locator(".arrow.poor")).to_have_count(1)
    press(page, "All links")
    expect(page.locator("#totals")).to_contain_text(f"{site.get('/v1/links')['radius']:.2f}")
    expect(page.locator(".arrow")).to_have_count(6)
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("deleted")
    expect(page.locator("main img")).to_have_count(0)
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
    with page.expect_navigation():
        page.locator("a.box", has_text="legacy").click()
    expect(card).to_contain_text("Learning from this task: new.")

    site.report(runs(["scan"], 20, task="foreign"))
    page.goto("/links")
    page.get_by_label("Task", exact=True).fill("new")
    page.get_by_label("Learns from").fill("forein")
    press(page, "Link")
    expect(page.get_by_text("there is no task named 'forein'").first).to_be_visible()
    page.get_by_label("Learns from").fill("foreign")
    press(page, "Link")
    expect(page.get_by_role("row", name="new foreign")).to_contain_text("no step in common")
    # Another link of the same task leads to one that has been deleted.
    ok(site.http.delete("/v1/tasks/legacy"))
    page.on("dialog", lambda dialog: dialog.accept())
    with page.expect_navigation():
        page.get_by_role("row", name="new foreign").get_by_role("button", name="Unlink").click()
    assert site.get("/v1/tasks/new")["links"] == ["eu", "legacy"]
    site.put_task("new", learner="thompson")
    page.goto("/tasks/new")
    expect(card.get_by_role("row", name="eu")).to_contain_text("Not used")
    expect(card.locator(".meter")).to_have_count(0)


def test_a_key_links_only_its_own_tasks(api):
    for name in ("ours.a", "ours.b", "theirs"):
        api.put_task(name)
    api.put_task("theirs", links=["ours.a"])
    admin = bearer(make_keys(api)["admin"])
    scoped = ok(api.http.post("/v1/keys", json={"role": "admin", "tasks": ["ours.*"]}, headers=admin))
    api.http.headers.update(bearer(scoped))
    for task, other, intent, status, said in (
        ("ours.a", "theirs", "link", 422, "no task named 'theirs'"),
        ("ours.a", "ours.a", "link", 422, "cannot learn from itself"),
        ("ours.a", "ours.b", "link", 200, "ours.b"),
    ):
        answer = submit(api, "/links", task=task, learns_from=other, intent=intent)
        assert (answer.status_code, said in words(answer)) == (status, True), words(answer)
    assert "theirs" not in answer.text
