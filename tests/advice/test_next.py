"""POST /v1/next."""

from tests.support.api import ok, problem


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
