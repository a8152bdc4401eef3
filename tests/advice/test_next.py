"""POST /v1/next."""

import pytest

from tests.support.api import ok, problem, running
from tests.support.servers import wait_for


def steps(*names):
    """A name that ends in ! failed."""
    return [{"name": name.rstrip("!"), "success": not name.endswith("!")} for name in names]


def run(*names, success=True, **fields):
    done = steps(*names)
    return {"task": "t", "path": [step["name"] for step in done], "steps": done, "success": success} | fields


def ask(api, *names, **fields):
    return ok(api.http.post("/v1/next", json={"task": "t", "steps": steps(*names)} | fields))


def option(answer, step):
    return next(each for each in answer["options"] if each["step"] == step)


def test_with_tools_the_task_need_not_exist_and_nothing_is_stored(api):
    problem(api.http.post("/v1/next", json={"task": "t"}), 404)
    assert {"a", "b"} <= {each["step"] for each in ask(api, tools=["a", "b"])["options"]} <= {"a", "b", None}
    assert api.items("/v1/tasks") == []


def test_it_learns_from_ordinary_outcomes_at_once(api):
    api.report([run("test!", "edit", "test"), run("test!", "test!", success=False)] * 40)
    answer = ask(api, "test!")
    assert answer["options"][0]["step"] == "edit"
    assert option(answer, "edit")["usual"] > 0.8
    assert option(answer, "edit")["success"]["mean"] > 0.7 > 0.3 > option(answer, "test")["success"]["mean"]
    assert ask(api, "test!", "edit", "test")["options"][0]["step"] is None


def test_a_run_that_gave_up_failed(api):
    api.report({"task": "t", "steps": steps("a!"), "gave_up": True})
    (stored,) = api.items("/v1/tasks/t/outcomes")
    assert (stored["path"], stored["success"], stored["gave_up"]) == (["a"], False, True)
    problem(api.http.post("/v1/outcomes", json=run("a", gave_up=True)), 422, "gave_up")


def test_blocks_and_tools_limit_the_options(api):
    api.report([run("a", "b", "c")] * 30)
    ok(api.http.put("/v1/blocks/b", json={}))
    for tools, left in (
        (None, {"a", "c"}),
        (["b", "c", "new", "c"], {"c", "new"}),
        (["b"], set()),
        ([], set()),
    ):
        answer = ask(api, "a", tools=tools)
        assert sorted(each["step"] or "" for each in answer["options"]) == ["", *sorted(left)]
        assert sum(each["probability"] for each in answer["options"]) == pytest.approx(1)
        assert bool(answer["warnings"]) == (tools == ["b"])


def test_errors_context_and_text_tell_states_apart(api):
    def failing(error, *then):
        outcome = run("call!", *then)
        outcome["steps"][0]["error"] = error
        return outcome

    api.report(
        [
            failing(f"rate limit of {n}", "wait") if n % 2 else failing(f"no table 't{n}'", "list")
            for n in range(80)
        ]
    )
    for error, step in (("rate limit of 999", "wait"), ("no table 'other'", "list")):
        assert option(ask(api, steps=failing(error)["steps"]), step)["usual"] > 0.7
    api.report([run(step, task="c", context={"kind": step}) for step in "ab"] * 40)
    api.report(
        [run(step, task="x", text=f"{step} my order {n}") for n in range(40) for step in ("cancel", "track")]
    )
    for step in "ab":
        assert option(ask(api, task="c", context={"kind": step}), step)["usual"] > 0.7
    for step in ("cancel", "track"):
        assert option(ask(api, task="x", text=f"please {step} it"), step)["usual"] > 0.7


def hopeless_and_not():
    return [run("open", "edit", "save"), run("open!", "edit!", "edit!", "edit!", success=False)] * 150


def test_the_task_says_when_to_give_up(api):
    api.report(hopeless_and_not())
    assert [ask(api, "open")["give_up"], ask(api, "open!", "edit!")["give_up"]] == [False, True]
    api.put_task(give_up_below=0)
    assert not ask(api, "open!", "edit!")["give_up"]


def test_a_history_may_be_longer_than_any_run(api):
    api.report(hopeless_and_not())
    assert ask(api, *["edit!"] * 2000)["success"]["mean"] < 0.5
    problem(api.http.post("/v1/next", json={"task": "t", "steps": [{"success": True}]}), 422, "name")


def test_a_correction_and_a_restart_give_what_the_right_log_would(sqlite_url):
    def log(task):
        runs = enumerate(hopeless_and_not() + [run("open!", success=False, gave_up=True)] * 20)
        return [each | {"task": task, "id": str(at), "context": {"n": at % 7}} for at, each in runs]

    def figures(api, task):
        answer = ask(api, "open!", task=task, context={"n": 3})
        return answer["options"], answer["success"], answer["give_up"]

    with running(sqlite_url) as api:
        api.report(log("right"))
        right = figures(api, "right")
        api.report([each | {"success": False} if each["id"] == "200" else each for each in log("t")])
        assert figures(api, "t") != right
        ok(api.http.patch("/v1/tasks/t/outcomes/200", json={"success": True}))
        wait_for(lambda: figures(api, "t") == right)
    with running(sqlite_url) as api:
        assert figures(api, "t") == figures(api, "right") == right
