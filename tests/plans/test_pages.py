"""The pages in real Chromium. The `page` fixture fails on a breach of the content security policy."""

import json

import yaml
from playwright.sync_api import expect

from tests.plans.building import EXAMPLES, branch, nested, step
from tests.support.api import A, B, ok, runs
from tests.support.browser import PHONE, press, scrolls_sideways, sign_in
from trodden.dashboard.plan_editor import packed
from trodden.dashboard.views import plans as pages

pytest_plugins = ["tests.support.browser"]


def analyse(page, text):
    page.get_by_label("Plan", exact=True).fill(text)
    press(page, "Analyse")


def test_a_viewer_goes_from_a_task_to_a_sturdier_plan(page, site):
    task, blame = "a&b <i>#1", {"failed_step": "fetch"}
    site.report(runs(B, 30, 0, task) + [o if o["success"] else o | blame for o in runs(A, 80, 20, task)])
    admin = ok(site.http.post("/v1/keys", json={"role": "admin"}))["key"]
    site.http.headers["Authorization"] = f"Bearer {admin}"
    page.goto("/tasks/a%26b%20%3Ci%3E%231")
    sign_in(page, ok(site.http.post("/v1/keys", json={"role": "viewer"}))["key"])
    press(page, "Analyse the leading path")
    expect(page.locator("h1")).to_contain_text(task)
    expect(page.locator("#weak-spots .plan-step bdi")).to_have_text(A)
    expect(page.locator("#weak-spots .plan-step.poor bdi")).to_have_text("fetch")
    expect(page.locator("#advice")).to_contain_text("fall back on 'browser'")
    page.get_by_label("Budget").fill("0.05")
    press(page, "Analyse")
    expect(page.locator(".verdict b")).to_have_text("Over")
    promised = page.locator("#revised-plan > p b").inner_text()
    press(page, "Analyse the revised plan")
    expect(page.locator("#totals b").first).to_have_text(promised)
    expect(page.locator(".verdict b")).to_have_text("Within")

    press(page, "Choose one of its paths")
    page.get_by_label("Path", exact=True).select_option(label="browser › parse")
    press(page, "Show")
    expect(page.locator("#weak-spots .plan-step bdi")).to_have_text(B)
    page.get_by_label("Compared with").select_option(label="fetch › parse")
    press(page, "Show")
    expect(page.locator("#compared-2 .plan-step bdi")).to_have_text(A)


def test_advice_is_applied_without_losing_the_plan_or_the_way_back(page, monkeypatch):
    mine = "# Mine\nbudget: 0.1\nexpendable: [b]\nplan: {sequence: [{step: a, p: 0.9}, {step: b, p: 0.9996}]}"
    editor, verdict = page.get_by_label("Plan", exact=True), page.locator(".verdict dd")
    # The second time, the plan is too long for an address.
    for longest in (pages.LONGEST_ADDRESS, 0):
        monkeypatch.setattr(pages, "LONGEST_ADDRESS", longest)
        page.goto("/plans")
        analyse(page, mine)
        expect(verdict).to_have_text("Overfails 10.04%; 10% allowed")
        expect(page.locator("#revised-plan pre")).to_contain_text("expendable")
        press(page, "Apply: Make 'b' optional.")
        press(page, "Apply: Give 'a' 1 retry.")
        expect(page.locator("#trial li")).to_have_count(2)
        expect(verdict).to_have_text("Withinfails 1%; 10% allowed")
        expect(editor).to_have_value(mine)
        press(page, "Compare with mine")
        expect(page.locator("#comparison td b")).to_have_text(["99%", "89.96%"])
        page.go_back()
        press(page, "Put it in the editor")
        changed = yaml.safe_load(editor.input_value())
        assert (changed["expendable"], changed["plan"]["sequence"][0]["retries"]) == (["b"], 1)
        page.go_back()
        press(page, "Undo the changes")
        expect(verdict).to_contain_text("10.04%")


def test_typed_plans_are_drawn_compared_or_refused_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("/plans")
    analyse(page, (EXAMPLES / "invoices.yaml").read_text())
    expect(page.locator("#fragility")).to_contain_text("loses currency")
    assert not scrolls_sideways(page)
    analyse(page, (EXAMPLES / "compare.yaml").read_text())
    expect(page.locator("#comparison tbody tr").first).to_contain_text("one-model best")
    hostile = "</textarea><img src=x>" + "w" * 170
    analyse(page, json.dumps({"sequence": [step(hostile, 0.5, needs=[hostile]), step("b", 0.9)]}))
    expect(page.locator("#weak-spots bdi").first).to_have_text(hostile)
    assert not scrolls_sideways(page)
    analyse(page, json.dumps(nested(64, lambda plan: branch((1, plan))), separators=(",", ":")))
    expect(page.locator("#weak-spots .plan-branch")).to_have_count(64)
    analyse(page, "all: [{step: a, p: 2}]")
    expect(page.locator("#refusal")).to_contain_text("Plan, at all[0].p: ")
    expect(page.get_by_label("Plan", exact=True)).to_have_value("all: [{step: a, p: 2}]")
    analyse(page, "all: [{step: a, p: 1}]")
    page.go_back()
    expect(page.locator("#refusal")).to_be_visible()


def test_an_address_with_nothing_to_analyse_says_why(api):
    api.put_task(paths=[A])
    assert "no leading path" in api.http.get("/plans?task=t").text
    api.report(runs([], 3))
    assert "no leading path" in api.http.get("/plans?task=t").text
    for query, cause in (
        ({"task": "t", "path": "gone"}, "no longer has this path"),
        ({"p": packed("step: a")[:-4]}, "cut short"),
        ({"p": packed(" " * 2**22)}, "more than the limit"),
        ({"p": packed("a"), "trial": packed("[]")}, "object"),
        ({"p": packed("{plan: a, budget: 0.1}"), "s": packed("{plan: b, budget: 0.2}")}, "not the first"),
    ):
        refused = api.http.get("/plans", params=query)
        assert (refused.status_code, cause in refused.text) == (422, True), cause
    assert api.http.get("/plans?task=absent").status_code == 404
    assert api.http.get("/plans/delegation?drift=2").status_code == 422


def test_the_delegation_workbench(page):
    page.set_viewport_size(PHONE)
    page.goto("/plans/delegation")
    totals = page.locator("#totals b")
    expect(totals).to_have_text(["65%", "35%", "70.4"])
    expect(page.locator("#totals")).to_contain_text("no measure of safety")
    expect(page.locator("main")).to_contain_text("Human Operational Relevance Index")
    # Each figure takes one line, however many digits it has.
    assert len({each.bounding_box()["height"] for each in page.locator("output").all()}) == 1
    expect(page.locator(".member")).to_have_count(20)
    assert not scrolls_sideways(page)
    page.get_by_label("Verified chokepoint").select_option("no")
    expect(totals).to_have_text(["53%", "47%", "50.6"])
    page.get_by_label("Generations", exact=True).press("ArrowRight")
    expect(page.locator(".member")).to_have_count(22)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export JSON").click()
    exported = json.loads(download.value.path().read_text())
    assert (exported["retention"], exported["inputs"]["generations"]) == (0.46, 6)
    assert "what-if" in exported["note"]
    page.reload()
    expect(totals.first).to_have_text("46%")
    press(page, "Strict")
    expect(totals).to_have_text(["86%", "14%", "93.8"])
    page.context.set_offline(True)
    page.get_by_label("Drift", exact=True).press("ArrowRight")
    expect(page.locator("#stale")).to_be_visible()
