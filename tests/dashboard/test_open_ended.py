"""The map of a task whose runs follow no path, and the pages of its runs."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.runs.leading import Led
from tests.support.agents import repairs
from tests.support.api import A, B, ok, runs
from tests.support.browser import scrolls_sideways
from tests.support.pages import visit, words
from tests.support.servers import wait_for
from trodden.dashboard.charts.flow import Node, step_map
from trodden.dashboard.run_patterns import RunPatterns
from trodden_learners.core.run import Run

pytest_plugins = ["tests.support.browser"]


def mapped(api, url="/tasks/t"):
    return wait_for(lambda: "Still replaying" not in (text := words(visit(api, url))) and text, "the replay")


def trades(text):
    """By threshold: the share of calls saved, the successes lost, and the runs stopped."""
    rows = re.findall(r"(\d+)% (?:now )?<?([\d.]+)% \S+% (\d+) of \d+ (\d+)", text.partition("Giving up")[2])
    return {int(below): (float(saved), int(lost), int(stopped)) for below, saved, lost, stopped in rows}


def test_the_map_has_the_troubles_and_loops_that_the_runs_had(api):
    told = repairs()
    api.report(told)
    text = mapped(api)
    tests = [sum(step["name"] == "test" for step in run["steps"]) for run in told]
    in_trouble = [run for run, count in zip(told, tests, strict=True) if count > 1]
    wasted = sum(2 * (count - 1) for run, count in zip(told, tests, strict=True) if not run["success"])
    assert re.findall(r"(\w+) [\d,]+ calls", text) == ["search", "read", "edit", "test", "submit"]
    assert f"test {sum(tests):,} calls" in text
    assert f"failed: test <n> failed {len(in_trouble)} " in text
    assert f"End well edit test edit {wasted:,} " in text
    assert "Leading K" not in text
    assert "Leading K" in words(visit(api, "/tasks/t?paths=all"))


def test_a_pipeline_and_a_declared_task_keep_their_paths(api):
    api.report(runs(A, 50, task="pipeline") + runs(B, 20, 30, task="pipeline") + repairs())
    api.put_task(paths=[A])
    for task in ("pipeline", "t"):
        assert "Leading K" in words(visit(api, f"/tasks/{task}"))


def test_giving_up_trades_calls_for_successes_and_takes_in_new_runs(api):
    api.report(repairs(count=600))
    api.put_task(give_up_below=0.25)
    text = mapped(api)
    assert ("latest 400 runs" in text, "25% now" in text) == (True, True)
    found = trades(text)
    assert list(found) == [2, 5, 10, 20, 25, 30, 50]
    assert all(list(column) == sorted(column) for column in zip(*found.values(), strict=True))
    assert found[30][0] > 10
    api.report(repairs(count=30, seed=1) + [{"task": "t", "path": ["search"], "gave_up": True}] * 5)
    assert "latest 430 runs" in mapped(api)


def test_giving_up_is_judged_on_runs_that_the_model_had_not_seen(api):
    """A step that always fails its run, but appears only in the very last runs, cannot have been foreseen."""
    worked = [{"task": "t", "path": ["look"] * length, "success": True} for length in (1, 2, 3, 4) * 30]
    api.report([*worked, {"task": "t", "path": ["doom"] * 400, "success": False}])
    assert set(trades(mapped(api)).values()) == {(0, 0, 0)}


def test_a_context_with_few_values_narrows_the_map(api):
    web = [run | {"context": {"repo": "web", "ticket": f"T{at}"}} for at, run in enumerate(repairs(count=70))]
    api.report(web + runs(["<deploy>"], 30, context={"repo": "ops"}))
    assert "repo All ops web Map" in mapped(api)
    text = mapped(api, "/tasks/t?key=repo&value=ops")
    assert ("latest 30 runs" in text, "<deploy> 30 calls" in text, "search" in text) == (True, True, False)
    assert "latest 100 runs" in mapped(api, "/tasks/t?key=repo&value=none")


def test_an_outcome_s_page_has_the_chances_that_advice_gives(api):
    api.report(told := repairs())
    link = re.search(r'href="(/tasks/t/outcomes/\d+)"', visit(api, "/tasks/t/outcomes").text)[1]
    shown = re.findall(r"(\S+)% [\d.]+–", words(visit(api, link)))
    steps = told[-1]["steps"]
    assert len(shown) == len(steps) + 1
    for count, figure in enumerate(shown):
        chance = ok(api.http.post("/v1/next", json={"task": "t", "steps": steps[:count]}))["success"]["mean"]
        assert float(figure.lstrip("<>")) == pytest.approx(100 * chance, abs=0.51)
    newest = api.get("/v1/tasks/t/outcomes", limit=1)["items"][0]["id"]
    ok(api.http.patch(f"/v1/tasks/t/outcomes/{newest}", json={"cancelled": True}))
    assert "teaches nothing" in words(visit(api, link))
    ok(api.http.delete(f"/v1/tasks/t/outcomes/{newest}"))
    visit(api, link, 404)


def test_an_advised_run_s_page_has_its_chances(api):
    api.report(repairs())
    run = Led(api)
    run.step(), run.step("edit"), run.fail("test")
    text = words(visit(api, run.url.removeprefix("/v1")))
    assert len(re.findall(r"Chance: \S+%", text)) == 4


def test_the_map_and_a_run_fit_a_phone(site, page):
    long = "get_the_rating_reviews_for_all_restaurants_" * 4
    site.report(repairs(count=100) + runs([long, long], 0, 30, failed_step=1, context={"a": long}))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/tasks/t")
    assert (page.locator(".map .box").count(), scrolls_sideways(page)) == (8, False)
    page.get_by_role("link", name="Step by step").first.click()
    page.get_by_role("heading", name="Chance, step by step").wait_for()
    assert not scrolls_sideways(page)


@given(st.lists(st.tuples(st.lists(st.sampled_from("abcd"), max_size=12), st.booleans()), max_size=8))
def test_no_call_is_counted_twice_as_a_repeat_and_boxes_never_overlap(walks):
    patterns = RunPatterns([Run.of(tuple(path), success) for path, success in walks])
    assert patterns.repeats <= sum(len(path) - len(set(path)) for path, _ in walks)
    nodes = {key: Node(key) for pair in patterns.transitions for key in pair}
    diagram = step_map(nodes, {pair: tally.runs for pair, tally in patterns.transitions.items()})
    assert len(diagram.ribbons) == len(patterns.transitions)
    assert all(a.y + a.height < b.y for a, b in zip(diagram.boxes, diagram.boxes[1:], strict=False))
