import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.api import A, B, runs
from tests.support.browser import PHONE, let_refresh, press, scrolls_sideways, sign_in
from tests.support.pages import TABS, bearer, make_keys

pytest_plugins = ["tests.support.browser"]

SCRIPT = '"><script>window.ran = 1<\\script><img src=x onerror="window.ran = 1">'


def test_a_lock_made_by_clicking_is_obeyed_until_released(page, site):
    site.report(runs(A, 90, 10) + runs(B, 30, 30))
    page.goto("/")
    press(page, "t")
    page.get_by_role("row").filter(has_text="browser").get_by_role("link", name="Steer").click()
    page.get_by_label("Lasts").select_option("1 hour")
    page.get_by_label("Reason").fill("an audit")
    press(page, "Review")
    expect(page.locator("#forecast")).to_contain_text("Expected change: worse")
    assert site.recommend()["mode"] == "learned"
    press(page, "Back")
    expect(page.get_by_label("Reason")).to_have_value("an audit")
    press(page, "Review")
    page.evaluate("""() => {
        const form = document.querySelector("#review form");
        const body = new URLSearchParams(new FormData(form, form.querySelector("button")));
        return fetch(form.action, { method: "POST", body }).then(() => {});
    }""")
    press(page, "Confirm lock")
    expect(page.get_by_role("status")).to_contain_text("acted only the first time")
    expect(page.locator("#k-over-time")).to_contain_text("Locked")
    assert all(site.recommend()["path"] == B for _ in range(20))
    lock = site.get("/v1/tasks/t/lock")
    assert (lock["reason"], lock["expires_at"] is None) == ("an audit", False)

    press(page, "Release…")
    expect(page.locator("#forecast")).to_contain_text("Expected change: better")
    site.lock(A)
    press(page, "Confirm release")
    expect(page.get_by_role("alert")).to_contain_text("The lock has changed")
    expect(page.locator("#lock")).to_contain_text("fetch")
    assert site.recommend()["mode"] == "locked"
    press(page, "Confirm release")
    assert site.recommend()["mode"] == "learned"
    assert site.actions() == ["lock.set", "lock.set", "lock.released"]


def test_a_pin_by_keyboard_alone(page, site):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus-visible").count():
                return
        raise AssertionError(f"Tab never reached {selector}")

    def enter():
        with page.expect_navigation():
            page.keyboard.press("Enter")

    site.report(runs(A, 40) + runs(B, 20))
    page.goto("/")
    for link in ("/tasks/t", "/tasks/t/steer"):
        tab_to(f'a[href="{link}"]')
        enter()
    tab_to("[name=path]")
    page.keyboard.press("ArrowDown")
    tab_to("[name=k]")
    for _ in range(5):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("output")).to_have_text("0.95")
    for button in ("button.primary", "[value=confirm]"):
        tab_to(button)
        enter()
    assert site.get("/v1/tasks/t/lock").items() >= {"path": B, "k": 0.95, "mode": "pinned"}.items()


def test_refreshing_keeps_a_half_filled_form_and_undoes_no_other_change(page, site):
    site.report(runs(A, 5))
    page.goto("/tasks/t/settings")
    page.get_by_label("Cost weight").fill("0.2")
    page.get_by_label("Reason").press_sequentially("half a th")
    site.put_task(k_window=77)
    site.lock(A)
    let_refresh(page)
    expect(page.locator("#lock")).to_contain_text("Locked to")
    page.keyboard.type("ought")
    expect(page.get_by_label("Reason")).to_have_value("half a thought")
    press(page, "Save settings")
    assert site.get("/v1/tasks/t").items() >= {"cost_weight": 0.2, "k_window": 77}.items()


def test_an_empty_server_shows_how_to_fill_it_and_then_fills(page, site):
    page.goto("/")
    page.get_by_role("button", name="Copy").click()
    page.locator("pre").select_text()
    url, body = re.search(r"curl (\S+).*-d '(.*)'", page.locator("pre").inner_text(), re.DOTALL).groups()
    assert site.http.post(url, content=body).is_success
    let_refresh(page)
    expect(page.locator("#totals")).to_contain_text("Success lately75%")
    expect(page.locator("#tasks")).to_contain_text("75%")
    site.report(runs(B, 5, task="busier"))
    let_refresh(page)
    expect(page.locator("#tasks tbody th")).to_have_text(["busier", "summarise-url"])
    page.get_by_role("link", name="summarise-url").focus()
    site.report(runs(A, 0, 41, task="summarise-url", failed_step=0))
    let_refresh(page)
    expect(page.locator("#needs-attention")).to_contain_text("Failing step")
    expect(page.locator("#tasks tbody tr").first).to_contain_text("42")
    expect(page.locator("#tasks").get_by_role("link", name="summarise-url")).to_be_focused()

    page.context.set_offline(True)
    let_refresh(page)
    expect(page.locator("#live")).to_have_text("Offline")
    page.context.set_offline(False)
    page.get_by_role("button", name="Offline").click()
    expect(page.locator("#live")).to_have_text("Paused")


def test_odd_names_stay_text_and_fit_a_phone(page, site):
    task, long = f"{SCRIPT} 50% #1? 任务 {'w' * 90}", "x" * 200
    path, url = [SCRIPT, long, *(f"step_{n}" for n in range(30))], f"/tasks/{quote(task, safe='')}"
    steps = [{"name": SCRIPT, "error": SCRIPT + long}]
    site.report(runs(path, 3, task=task, context={SCRIPT: long}, user=long))
    site.report(runs(path, 0, 9, task=task, steps=steps))
    site.lock(path, quote(task, safe=""), k=0.5, reason=SCRIPT + long)
    site.http.put(f"/v1/blocks/{long}", json={"reason": SCRIPT})
    page.set_viewport_size(PHONE)
    for address in ["/", "/tools", "/audit", *(url + tab for tab in [*TABS, "/steer", "/steer/release"])]:
        assert page.goto(address).ok, address
        expect(page.locator("main")).to_contain_text(SCRIPT)
        assert page.locator("main script, main img, [style]").count() == 0, address
        assert not scrolls_sideways(page), address
    page.goto("/")
    expect(page.locator("#tasks th").get_by_text("pinned")).to_be_visible()
    expect(page.get_by_role("link", name="Keys")).to_be_in_viewport(ratio=1)
    page.go_back()
    press(page, "Confirm release")
    assert page.url == site.url + url
    assert site.actions(quote(task, safe=""))[-1] == "pin.released"
    folded = page.locator("#paths").get_by_text("step_20", exact=True)
    expect(folded).to_be_hidden()
    page.locator("#paths").get_by_text("25 more").click()
    expect(folded).to_be_visible()


def test_a_viewer_sees_no_controls_and_is_signed_out_by_revocation(page, site):
    site.report(runs(A, 5) + runs(B, 0, 9, failed_step=0))
    site.lock(A)
    keys = make_keys(site)
    page.goto("/tasks/t/steps")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, keys["viewer"]["key"])
    assert page.url.endswith("/tasks/t/steps")
    assert page.evaluate("document.cookie") == ""
    for address in ("/tools", "/tasks/t", "/tasks/t/steps", "/tasks/t/settings", "/"):
        page.goto(address)
        assert page.locator("main [method=post]").count() == 0
        assert page.get_by_role("link", name=re.compile("Steer|Release|Block|Keys")).count() == 0
    site.http.delete(f"/v1/keys/{keys['viewer']['id']}", headers=bearer(keys["admin"]))
    let_refresh(page)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_making_the_first_key_keeps_the_admin_signed_in(page, site):
    page.goto("/keys")
    page.get_by_role("button", name="Make key").dblclick()
    key = page.locator("pre").inner_text()
    page.reload()
    assert page.locator("pre").inner_text() == key
    assert site.http.get("/v1/tasks").status_code == 401
    assert len(site.http.get("/v1/keys", headers=bearer({"key": key})).json()["items"]) == 1
    press(page, "Done")
    assert key not in page.content()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("alert")).to_contain_text("last admin key")
    press(page, "Sign out")
    page.goto("/keys")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_settings_keep_what_was_typed_through_faults_warnings_and_the_end_of_a_session(page, site):
    def field(label):
        return page.get_by_label(label, exact=True)

    site.put_task(paths=[A])
    key = make_keys(site)["admin"]
    site.http.headers.update(bearer(key))
    page.set_viewport_size(PHONE)
    page.goto("/tasks/t/settings")
    sign_in(page, key["key"])
    field("Stages").fill('[["a"],\n["b"]]')
    field("Task name").fill("u")
    press(page, "Delete task")
    expect(page.locator(".fault")).to_have_text("Task name: the task is called “t”, so nothing was deleted")
    expect(page.locator(".fault")).to_be_in_viewport()

    field("Window").fill("0")
    press(page, "Save settings")
    expect(page.locator(".fault")).to_have_text("Window: should be at least 1")
    expect(page.locator(".fault")).to_be_in_viewport()
    expect(field("Window")).to_be_focused()
    assert "k_window" not in page.locator("main").inner_text()

    field("Window").fill("1,500")
    page.context.clear_cookies()
    press(page, "Save settings")
    expect(page.get_by_role("status")).to_contain_text("session had ended")
    sign_in(page, "wrong")
    sign_in(page, key["key"])
    expect(field("Window")).to_have_value("1,500")

    press(page, "Save settings")
    expect(page.locator("#review")).to_contain_text("the stages will replace its list of paths")
    assert site.get("/v1/tasks/t")["paths"] == [A]
    press(page, "Replace and save")
    assert site.get("/v1/tasks/t").items() >= {"stages": [["a"], ["b"]], "k_window": 1500}.items()
    press(page, "Save settings")
    expect(page.get_by_role("status")).to_have_text("Nothing was changed.")


def test_a_block_warns_of_a_slip_or_a_stranded_task_and_is_lifted_with_a_reason(page, site):
    site.report(runs(A, 3, task="only") + runs(A, 3) + runs(B, 3) + runs(B, 3, task="held"))
    site.lock(A, "held")
    site.put_task("held", paths=[A, B])
    page.goto("/tools")
    page.get_by_label("Tool", exact=True).fill("Fetch")
    press(page, "Block")
    expect(page.get_by_role("alert")).to_contain_text("No task uses Fetch. Did you mean fetch?")
    page.get_by_label("Tool", exact=True).fill("fetch ")
    press(page, "Block anyway")
    expect(page.get_by_role("alert").get_by_role("link")).to_have_text(["held", "only"])
    assert site.items("/v1/blocks") == []
    press(page, "Block anyway")
    assert all(site.recommend()["path"] == B for _ in range(10))
    page.get_by_role("link", name="Lift the block of fetch").click()
    page.locator("#lift").get_by_label("Reason").fill("mended")
    press(page, "Lift the block")
    assert site.items("/v1/blocks") == []
    page.goto("/audit")
    expect(page.locator("tbody tr").first).to_contain_text("mended")


def test_the_theme_follows_the_system_until_it_is_switched(page):
    light, dark = "rgb(245, 246, 248)", "rgb(14, 17, 22)"
    page.goto("/")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
