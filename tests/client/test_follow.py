import asyncio

import pytest
from trodden_client import Refused

from tests.support.api import A, B, C
from tests.support.client_rig import PLAIN_LEARNER, both_clients

OCR = ["fetch", "ocr"]


class Tools(dict):
    """Each adds its name to the value, or raises."""

    def __init__(self, **raising):
        super().__init__({name: self._tool(name, raising.get(name)) for name in {*A, *B, *C, *OCR}})
        self.called = []

    def _tool(self, name, error):
        def tool(value):
            self.called.append(name)
            if error is not None:
                raise error
            return f"{value}>{name}"

        return tool


def pytest_generate_tests(metafunc):
    if "follow" in metafunc.fixturenames:
        metafunc.parametrize("flavour", ["python", "asyncio", "typescript"])


@pytest.fixture
def follow(flavour, client, task):
    def awaited(tool):
        async def call(value):
            await asyncio.sleep(0)
            return tool(value)

        return call

    def run(tools, **options):
        if flavour != "asyncio":
            return client.follow(task.name, tools, "in", **options)
        tools = {name: awaited(tool) for name, tool in tools.items()}
        return asyncio.run(client.afollow(task.name, tools, "in", **options))

    return run


def test_it_goes_round_a_failed_step_and_keeps_the_finished_ones(follow, client, task):
    task.prefer(A, OCR, C)
    error = ValueError("no text")
    result = follow(tools := Tools(parse=error))
    assert (result.value, result.path, result.errors) == ("in>fetch>ocr", tuple(OCR), {"parse": error})
    assert tools.called == ["fetch", "parse", "ocr"]
    first, second = task.outcomes(client)
    assert (first["id"], second["id"]) == result.ids
    assert (first["path"], first["failed_step"], first["success"]) == (A, 1, False)
    assert (second["path"], second["done"], second["success"], second["probability"]) == (OCR, A[:1], True, 1)
    assert task.steps(task.name)["fetch"]["runs"] == 1


def test_it_backtracks_to_the_value_that_another_path_needs(follow, task):
    task.prefer(["fetch", "cache", "parse"], OCR, C)
    assert follow(Tools(parse=KeyError())).value == "in>fetch>ocr"
    with pytest.raises(KeyError):
        follow(tools := Tools(parse=KeyError()), backtrack=False)
    assert tools.called == ["fetch", "cache", "parse"]


@pytest.mark.parametrize(
    ("attempts", "made", "why"), [(1, 1, "`attempts` is 1"), (9, 2, "every allowed path")]
)
def test_the_last_tools_exception_is_raised_with_the_reason(follow, client, task, attempts, made, why):
    task.put_task(task.name, learner=PLAIN_LEARNER)
    with pytest.raises(OSError, match=why):
        follow(Tools(fetch=OSError(), browser=OSError()), candidates=[A, B], attempts=attempts)
    assert [outcome["failed_step"] for outcome in task.outcomes(client)] == [0] * made


def test_a_lock_is_not_gone_round(follow, task):
    task.put_task(task.name, paths=[A, B, OCR])
    task.lock(A, task.name)
    with pytest.raises(KeyError, match="it is locked to"):
        follow(tools := Tools(parse=KeyError()), default=OCR)
    with pytest.raises(Refused, match="locked"):
        follow(tools, default=B, avoid=["fetch"])
    assert tools.called == A


def test_a_stop_is_not_gone_round(follow, client, task):
    with pytest.raises(asyncio.CancelledError):
        follow(Tools(parse=asyncio.CancelledError()), candidates=[A, B])
    assert [outcome["cancelled"] for outcome in task.outcomes(client)] == [True]


def test_a_tool_that_the_caller_lacks_is_avoided_without_blame(follow, client, task):
    task.prefer(["elsewhere"], B)
    assert follow(Tools()).path == tuple(B)
    assert [outcome["path"] for outcome in task.outcomes(client)] == [B]
    with pytest.raises(ValueError, match="fecth"):
        follow(Tools(), candidates=[["fecth"], B])


def test_names_match_in_any_unicode_spelling_and_a_path_may_be_empty(follow):
    assert follow({"cafe\u0301": str.upper}, candidates=[["cafe\u0301"]]).value == "IN"
    assert follow({}, candidates=[[]]).value == "in"


def test_a_slow_tool_fails_and_is_gone_round(client, task):
    task.prefer(A, B)
    tools = Tools() | {"fetch": lambda _: asyncio.Event().wait()}
    result = asyncio.run(client.afollow(task.name, tools, "in", step_timeout=0.01))
    assert (result.path, type(result.errors["fetch"])) == (tuple(B), TimeoutError)
    assert [outcome["success"] for outcome in task.outcomes(client)] == [False, True]


def test_an_async_tool_in_a_sync_run_is_the_callers_mistake(client, task):
    with pytest.raises(TypeError, match="afollow"):
        client.follow(task.name, {"wait": asyncio.sleep}, 0, candidates=[["wait"]])
    assert task.outcomes(client)[0]["cancelled"]


@both_clients
def test_it_goes_round_while_the_server_is_away_and_reports_later(relayed, relay, task):
    relay.mode = "cut"
    assert not relayed.declare(task.name, stages=[["fetch", "browser"], ["cache", None], ["parse", "ocr"]])
    assert relayed.follow(task.name, Tools(cache=OSError()), "in").value == "in>fetch>parse"
    relay.mode = "pass"
    first, second = task.outcomes(relayed)
    assert [(o["success"], o.get("done")) for o in (first, second)] == [(False, None), (True, ["fetch"])]
    assert second["tried"] == [{"path": first["path"], "failed_step": 1, "error": "OSError"}]
    assert second["job"] == first["job"]


@both_clients
def test_its_attempts_are_one_job_and_ban_nothing(relayed, relay, task):
    task.prefer(A, OCR)
    for job in (None, None, 7):
        relayed.follow(task.name, Tools(parse=ValueError("no text on page 12")), job=job)
    assert {(ask["attempts"], len(ask["avoid"])) for ask in relay.bodies("/v1/recommend")} == {(3, 0)}
    outcomes = task.outcomes(relayed)
    tried = [{"path": A, "failed_step": 1, "error": "ValueError: no text on page <n>"}]
    assert [outcome.get("tried") for outcome in outcomes] == [None, tried] * 3
    jobs = [outcome["job"] for outcome in outcomes]
    assert (jobs[::2], len(set(jobs)), jobs[-1]) == (jobs[1::2], 3, "7")


@pytest.mark.parametrize(("own", "given", "made"), [(1, None, 3), (5, None, 5), (5, 2, 2), (1, 13, 13)])
@both_clients
def test_attempts_are_the_callers_or_the_tasks_or_three(client, task, own, given, made):
    names = [f"tool-{number}" for number in range(15)]
    task.put_task(task.name, paths=[[name] for name in names], attempts=own, learner=PLAIN_LEARNER)
    with pytest.raises(TypeError, match=f"`attempts` is {made}"):
        client.follow(task.name, dict.fromkeys(names, len), attempts=given)
    outcomes = task.outcomes(client)
    assert [len(outcome.get("tried", ())) for outcome in outcomes] == list(range(made))
    assert len({outcome["path"][0] for outcome in outcomes}) == made


def test_a_check_that_all_paths_share_does_not_end_the_job(follow, task):
    task.prefer(A, B)
    assert follow(Tools() | {"parse": lambda text: text.index("browser")}).path == tuple(B)


def test_it_starts_afresh_rather_than_repeat_a_failed_step_on_another_path(follow, task):
    task.prefer([*A, "cache"], [*A, "llm"], ["browser", "ocr"])
    follow(tools := Tools(parse=KeyError()))
    assert tools.called == [*A, "browser", "ocr"]


def test_it_starts_afresh_where_the_way_on_is_known_to_be_poor(follow, task):
    task.prefer(A, OCR, C)
    for path, success in [(OCR, False), (C, True)]:
        for tried in ([], [A]):
            task.report([{"task": task.name, "path": path, "success": success, "tried": tried}] * 200)
    task.put_task(task.name, learner="ucb")
    assert follow(Tools(parse=KeyError())).path == tuple(C)


def teach_auto(task, *others, **settings):
    """After `parse` has failed, a retry works and `ocr` does not."""
    task.prefer(A, OCR, *others)
    task.put_task(task.name, learner="auto", **settings)
    later = {"task": task.name, "done": ["fetch"], "tried": [{"path": A, "failed_step": 1}], "cost": 0.5}
    task.report([later | {"path": A, "success": True}, later | {"path": OCR, "success": False}] * 100)


@pytest.mark.parametrize(("options", "calls"), [({}, 2), ({"once": ["parse"]}, 1), ({"backtrack": False}, 1)])
def test_auto_has_a_step_retried_where_that_works_unless_it_is_forbidden(follow, task, options, calls):
    teach_auto(task)
    tools = Tools(parse=TimeoutError(), ocr=TimeoutError())
    with pytest.raises(TimeoutError):
        follow(tools, attempts=2, **options)
    assert (tools.called.count("fetch"), tools.called.count("parse")) == (1, calls)


@pytest.mark.parametrize("attempts", [2, 3])
def test_testing_a_retry_does_not_take_the_last_chance_of_a_job(follow, task, attempts):
    task.prefer(A, OCR)
    task.put_task(task.name, learner="auto")
    assert {follow(Tools(parse=KeyError()), attempts=attempts).path for _ in range(10)} == {tuple(OCR)}


def test_a_step_that_failed_twice_is_given_another_input(follow, task):
    teach_auto(task, B)
    result = follow(Tools() | {"parse": lambda text: text.index("browser")})
    assert result.path == tuple(B)


@both_clients
def test_it_gives_up_when_told_but_only_after_a_first_attempt(client, task):
    teach_auto(task, cost_weight=100)
    task.report([{"task": task.name, "path": path, "success": True, "cost": 1} for path in (A, OCR)])
    error = KeyError()
    for _ in range(10):
        with pytest.raises(KeyError):
            client.follow(task.name, tools := Tools(parse=error, ocr=error))
        assert tools.called[:2] == A
    # A few jobs go on all the same, so that a change would be noticed.
    assert sum("no attempt is worth its cost" in note for note in error.__notes__) >= 5


def test_a_tool_named_in_once_is_never_called_again(follow, task):
    task.prefer(A, ["cache", "fetch"])
    assert follow(Tools(parse=KeyError())).path == ("cache", "fetch")
    with pytest.raises(KeyError):
        follow(tools := Tools(parse=KeyError()), once=["fetch"])
    assert tools.called == A
    with pytest.raises(ValueError, match="fecth"):
        follow(tools, once=["fecth"])


@both_clients
def test_a_default_that_failed_is_not_retried_for_a_task_that_is_new(relayed, relay, task):
    # Or the first outcome would make the task.
    relay.cut_target = "/v1/outcomes"
    tools = Tools(parse=KeyError())
    with pytest.raises(KeyError, match="no untried path"):
        relayed.follow(task.name, tools, default=A)
    assert tools.called == A


def test_it_works_with_a_server_from_before_jobs(relayed, relay, task):
    task.prefer(A, OCR)
    relay.mode = "older"
    assert [relayed.follow(task.name, Tools(parse=KeyError())).path for _ in range(2)] == [tuple(OCR)] * 2
    assert [ask["avoid"] for ask in relay.bodies("/v1/recommend")] == [[], *[[], ["parse"]] * 2]
    outcomes = task.outcomes(relayed)
    assert [(o["success"], "probability" in o) for o in outcomes] == [(False, True), (True, True)] * 2


def test_reports_that_waited_reach_a_server_from_before_jobs(relayed, relay, task):
    relay.mode = "cut"
    for _ in range(20):
        with pytest.raises(KeyError, match="no untried path"):
            relayed.follow(task.name, Tools(parse=KeyError()), candidates=[A, B])
    relay.mode = "older"
    assert (len(task.outcomes(relayed)), relayed.dropped) == (40, 0)


def test_it_reports_costs_and_a_reward(follow, client, task):
    task.prefer(A, OCR)
    follow(Tools(parse=ValueError()), costs={"parse": 0.25, "ocr": len}, reward=lambda text: len(text) / 24)
    first, second = task.outcomes(client)
    assert ([step["cost"] for step in first["steps"]], first.get("reward")) == ([0, 0.25], None)
    assert ([step.get("cost") for step in second["steps"]], second["reward"]) == ([None, 12], 0.5)


def test_a_cost_or_a_reward_that_raises_spoils_no_run(follow, client, task, caplog):
    task.prefer(A)
    assert follow(Tools(), costs={"parse": int}, reward=int).value == "in>fetch>parse"
    [outcome] = task.outcomes(client)
    assert (outcome["success"], outcome.get("reward"), outcome["steps"][1].get("cost")) == (True, None, None)
    assert "the cost of 'parse'" in caplog.text
    assert "a reward" in caplog.text
    with pytest.raises(ValueError, match="prase"):
        follow(Tools(), costs={"prase": 1})
