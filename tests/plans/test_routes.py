import threading

import pytest
import yaml

from tests.plans.building import EXAMPLES, branch, chain, nested, step
from tests.production.fleet import ADMIN_KEY, bearer
from tests.support.api import A, B, ok, problem, running, runs
from trodden.api import plans as routes
from trodden.plans import serving
from trodden.plans.answers import PlanAnalysis, PlanComparison


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running(f"sqlite:///{tmp_path_factory.mktemp('plans') / 'trodden.db'}") as api:
        yield api


def post(api, plan, **fields):
    return api.http.post("/v1/analyze", json={"plan": plan, **fields})


@pytest.mark.parametrize(
    ("file", "route", "model"), [("invoices", "", PlanAnalysis), ("compare", "/compare", PlanComparison)]
)
def test_answers_are_as_described(shared, file, route, model):
    request = yaml.safe_load((EXAMPLES / f"{file}.yaml").read_text())
    found = ok(shared.http.post(f"/v1/analyze{route}", json=request))
    assert model.model_validate(found).model_dump() == found
    assert f"/v1/analyze{route}" in shared.get("/openapi.json")["paths"]


@pytest.mark.parametrize(
    ("node", "detail"),
    [
        (step("a", 95), ".p: should be less than or equal to 1"),
        (step("a", True), ".p: should be a valid number"),
        (step("a", 0.9, retry=1), ".retry: unknown field; did you mean 'retries'?"),
        (step("a", 0.9, retries=101), ".retries: should be less than or equal to 100"),
        (step("a", 0.9, needs=["x", 1]), ".needs[1]: should be a valid string"),
        (step("a", 0.9, **{"\0": 1}), "."),
        (step("a\n", 0.9), ".step: a name must be printable"),
        ("a", ": step 'a' has no `p`"),
        (None, ": should be a step's name"),
        (["a"], ": a list is no node"),
        ({}, ": a node needs one of"),
        ({"sequense": []}, ": 'sequense' is no kind of node; did you mean 'sequence'?"),
        ({"all": [], "any": []}, ": a node is of one kind"),
        ({"any": []}, ".any: should be a list with at least one item"),
        ({"all": ["a"], "retries": 1}, ".retries: only a step or a checkpoint"),
        ({"optional": {"checkpoint": 3}}, ".optional.checkpoint: should be a step's name"),
        (branch((0.5, "a"), (0.4, "b")), ".branch: the shares add up to 0.9"),
        (branch((1, step("a", -1))), ".branch[0].plan.p: should be greater"),
        ({"branch": [{"share": 1}]}, ".branch[0].plan: this field is required"),
        ({"branch": ["a"]}, ".branch[0]: should be"),
    ],
)
def test_a_malformed_plan_is_refused_at_its_node(shared, node, detail):
    refusal = problem(post(shared, {"sequence": [step("fine", 0.9), node]}), 422)
    assert refusal["detail"].startswith(f"plan.sequence[1]{detail}")
    assert refusal["detail"].count("plan.sequence[1]") == 1


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, "plan: this field is required"),
        (b'{"plan": "a",}', 422, "Remove the comma"),
        (b"// mine\n{}", 422, "no comments"),
        (b"[]", 422, "should be an object"),
        (b'{"plan": ', 422, "line 1, column 10"),
        (b'{"plan": {"step": "a", "p": NaN}}', 422, "plan.p: should be a finite number"),
        (b'{"plan": {"step": "a", "p": 1, "p": 0}}', 422, "'p' is given twice"),
        (b'{"plan": {"step": "a", "p": 1, "\\ud800": 0}}', 422, "plan"),
        (b'{"plan": "\\ud800"}', 422, "plan.step"),
        (b'{"plan": {"step": "a", "cost": 1' + b"0" * 5000 + b"}}", 422, "plan.cost"),
        (b'{"plan": "\xff"}', 422, "not UTF-8"),
        (b'{"plan": "a", "task": "absent"}', 404, "no task named 'absent'"),
        (b"[" * 100_000, 422, "64 levels"),
        (b" " * 2**21, 413, "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused(shared, body, status, words):
    problem(shared.http.post("/v1/analyze", content=body), status, words)


def test_the_limits_on_levels_and_nodes(shared):
    assert (
        ok(post(shared, nested(64, lambda plan: branch((1, plan))), budget=0.05))["revised"]["success"] > 0.95
    )
    for levels in (65, 200):
        problem(post(shared, nested(levels)), 422, "plan" + ".sequence[0]" * 64 + ": ", "64 levels")
    problem(post(shared, chain(*[0.9] * 1000)), 422, "plan.sequence[999]: ", "1,000 nodes")
    many = [step("a", 1, needs=[f"c{n}"]) for n in range(65)]
    problem(post(shared, {"all": many}), 422, "plan.all[64].needs: ", "64 constraints")


def test_the_simplest_plan_wins_a_tie(shared):
    plans = {"long": chain(0.9, 0.9), "weak": step("a", 0.8), "short": step("a", 0.81)}
    found = ok(shared.http.post("/v1/analyze/compare", json={"plans": plans, "budget": 0.19}))
    assert found["best"] == "short"
    ranked = [(item["name"], item["within_budget"]) for item in found["items"]]
    assert ranked == [("short", True), ("long", True), ("weak", False)]
    problem(shared.http.post("/v1/analyze/compare", json={"plans": {"x": step("a", 2)}}), 422, "plans.x.p: ")


def test_a_viewer_may_analyse(sqlite_url):
    with running(sqlite_url, admin_key=ADMIN_KEY) as api:
        viewer = ok(api.http.post("/v1/keys", json={"role": "viewer"}, headers=bearer(ADMIN_KEY)))
        problem(post(api, step("a", 0.9)), 401)
        api.http.headers.update(bearer(viewer["key"]))
        assert ok(post(api, step("a", 0.9)))["success"] == 0.9


def test_a_slow_analysis_holds_up_nothing_and_the_queue_is_bounded(shared, monkeypatch):
    begun, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(routes, "answer", lambda *_: (begun.set(), may_end.wait(60)))
    monkeypatch.setattr(serving, "MAX_WAITING", 1)
    slow = threading.Thread(target=post, args=[shared, step("a", 0.9)])
    slow.start()
    try:
        assert begun.wait(60)
        ok(shared.http.get("/healthz"))
        problem(post(shared, step("a", 0.9)), 503, "Too many plans")
    finally:
        may_end.set()
        slow.join()
    ok(post(shared, step("a", 0.9)))


def report_history(api, task):
    failures = runs(A, 0, 20, task, failed_step="fetch")
    details = [{"name": "fetch", "cost": 2, "latency_ms": 50}, {"name": "parse", "cost": 1, "latency_ms": 10}]
    api.report(failures + runs(A, 80, 0, task, steps=details) + runs(B, 30, 0, task))


def test_steps_take_what_the_task_has_learned(stored):
    report_history(stored, "t")
    stored.put_task(fragility_budget=0.05)
    found, known = ok(post(stored, {"sequence": A}, task="t")), stored.steps()
    assert found["success"] == pytest.approx(
        known["fetch"]["success"]["mean"] * known["parse"]["success"]["mean"]
    )
    assert (found["interval"]["low"], found["interval"]["high"]) == pytest.approx((0.71, 0.87), abs=0.01)
    assert (found["weakest"], found["budget"], found["within_budget"]) == ("fetch", 0.05, False)
    assert found["cost"] == pytest.approx(2 + 80.5 / 101)
    again = ok(post(stored, found["revised"]["plan"], task="t"))
    assert (again["success"], again["interval"]) == (
        found["revised"]["success"],
        found["revised"]["interval"],
    )
    assert ok(post(stored, step("fetch", 0.5), task="t"))["success"] == 0.5
    problem(
        post(stored, {"all": ["fetch", "prase"]}, task="t"), 422, "plan.all[1]: ", "Did you mean 'parse'?"
    )


def test_a_tool_used_twice_shares_one_uncertainty(shared):
    shared.report(runs(["a"], 8, 2, "twice") + runs(["b"], 8, 2, "twice"))
    once, same, different = (
        ok(post(shared, {"sequence": list(names)}, task="twice"))["interval"] for names in ("a", "aa", "ab")
    )
    assert same == pytest.approx({end: value**2 for end, value in once.items()}, abs=1e-4)
    assert same["low"] < different["low"] - 0.05 < different["high"] < same["high"]


def test_failures_that_name_no_step_still_count(shared):
    shared.report(runs(A, 140, 60, "vague"))
    found = ok(post(shared, {"sequence": A}, task="vague"))
    assert found["success"] == pytest.approx(0.7, abs=0.02)
    assert "named no step" in found["warnings"][0]


def fallbacks(api, task):
    advice = ok(post(api, {"sequence": A}, task=task))["advice"]
    return [
        item["plan"]["sequence"][0]
        for item in advice
        if (item["kind"], item["steps"]) == ("fallback", ["fetch"])
    ]


def test_only_a_fallback_that_has_worked_and_may_be_used_is_advised(api):
    report_history(api, "t")
    api.report(runs(["cache", "parse"], 0, 5, failed_step=0) + runs(["render", "ocr", "parse"], 3))
    assert fallbacks(api, "t") == [
        {"fallback": ["fetch", "browser"]},
        {"fallback": ["fetch", {"sequence": ["render", "ocr"]}]},
    ]
    api.put_task(paths=[A, B])
    assert fallbacks(api, "t") == [{"fallback": ["fetch", "browser"]}]
    ok(api.http.put("/v1/blocks/browser", json={"reason": "down"}))
    assert fallbacks(api, "t") == []
    assert "Blocked for now: 'browser'" in ok(post(api, "browser", task="t"))["warnings"][0]


def test_a_tool_with_a_job_of_its_own_is_no_fallback(shared):
    shared.report(runs(A, 9, 1, "own") + runs(["think", "parse"], 5, 0, "own"))
    assert fallbacks(shared, "own") == [{"fallback": ["fetch", "think"]}]
    shared.report(runs(["think", "fetch", "parse"], 1, 0, "own"))
    assert fallbacks(shared, "own") == []


def told(task, *verdicts, success):
    steps = [{"name": name, "success": worked} for name, worked in verdicts]
    return {"task": task, "path": [name for name, _ in verdicts], "steps": steps, "success": success}


def test_a_step_that_rescues_runs_is_a_fallback_but_the_next_step_is_not(shared):
    plain = told("rescue", ("fetch", True), ("parse", True), success=True)
    rescued = told("rescue", ("fetch", False), ("mirror", True), ("log", True), ("parse", True), success=True)
    ignored = told("rescue", ("fetch", False), ("clean", True), success=True)
    shared.report(
        [plain, rescued, ignored, told("rescue", ("fetch", True), ("clean", True), success=True)] * 5
    )
    assert fallbacks(shared, "rescue") == [{"fallback": ["fetch", "mirror"]}]


@pytest.mark.parametrize(("second_failures", "warned"), [(18, True), (4, False)])
def test_retries_that_fail_together_are_warned_of_and_not_counted_on(shared, second_failures, warned):
    task = f"retries-{warned}"
    retried = [n >= second_failures for n in range(20)]
    outcomes = [told(task, ("fetch", False), ("fetch", worked), success=worked) for worked in retried]
    shared.report(outcomes + runs(["fetch"], 80, 0, task))
    warnings = ok(post(shared, {"step": "fetch", "retries": 1}, task=task))["warnings"]
    assert ["18 of 20" in text and "flatters" in text for text in warnings] == [True] * warned
    bare = ok(post(shared, "fetch", task=task, budget=0.05))
    assert not any("flatters" in text for text in bare["warnings"])
    assert [item["kind"] for item in bare["what_ifs" if warned else "advice"]] == ["retry", "redundancy"]
    assert (bare["revised"] is None) == warned


@pytest.mark.parametrize("link", ["decision", "done", "none"])
def test_a_fallback_that_fails_in_the_next_attempt_is_warned_of(shared, link):
    first, second = ["login", "fetch"], ["login", "browser"]
    shared.report(runs(first, 50, 0, link) + runs(second, 50, 0, link))
    for _ in range(8):
        both = {"decision_id": shared.recommend(link)["decision_id"]} if link == "decision" else {}
        carried = {"done": ["login"]} if link == "done" else {}
        shared.report(runs(first, 0, 1, link, failed_step=1, **both))
        shared.report(runs(second, 0, 1, link, failed_step=1, **both, **carried))
    warnings = ok(post(shared, {"fallback": ["fetch", "browser"]}, task=link))["warnings"]
    assert ["its fallback 'browser' fail together: 8 of 8" in text for text in warnings] == [True] * (
        link != "none"
    )


def test_what_only_whole_runs_told_is_shared_among_their_steps(api):
    # No figures for single steps could explain all four costs.
    costs = {("a", "x"): 1, ("a", "y"): 2, ("b", "x"): 3, ("b", "y"): 9}
    times = {"a": 100, "b": 400, "x": 10, "y": 50}
    for path, cost in costs.items():
        api.report(runs(list(path), 18, 2, cost=cost, latency_ms=sum(map(times.get, path))))
    for path, cost in costs.items():
        found = ok(api.http.post("/v1/analyze", json={"task": "t", "plan": {"sequence": path}}))
        assert (found["cost"], found["latency_ms"]) == pytest.approx((cost, sum(map(times.get, path))))
        assert "only whole runs told their `cost`" in " ".join(found["assumptions"])
    plans = {step: step for step in "ab"}
    items = ok(api.http.post("/v1/analyze/compare", json={"task": "t", "plans": plans}))["items"]
    alone = {item["name"]: item["latency_ms"] for item in items}
    assert alone["b"] - alone["a"] == pytest.approx(300, rel=0.01)


def test_a_total_that_is_only_the_sum_of_known_steps_tells_nothing_of_the_rest(api):
    api.report(runs(A, 20, steps=[{"name": "fetch", "cost": 2}, {"name": "parse"}]))
    found = ok(api.http.post("/v1/analyze", json={"task": "t", "plan": {"sequence": A}}))
    assert "No `cost` is known for 'parse'" in found["warnings"][0]
