"""`trodden import`, `export` and `recommend`, against real server processes."""

import json

import pytest

from tests.support.api import A, Api, B, ok, runs
from tests.support.servers import Server, free_port, trodden


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('cli') / 'trodden.db'}") as server:
        yield server


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def import_text(server, text, *flags):
    return trodden("import", "-", "--url", server.url, *flags, input=text)


def test_real_runs_are_stored_once_and_survive_a_kill(serve, database_url, shared_data):
    server = serve(database_url)
    api, file = Api(server.http), shared_data / "runs" / "agentdojo.jsonl"
    first = trodden("import", file, TRODDEN_URL=server.url)
    assert first.stdout == "2,756 new outcomes in 97 tasks; 0 already stored.\n"
    assert "2756/2756" in first.stderr
    before = api.items("/v1/tasks"), api.items("/v1/steps"), api.paths("banking.user_task_0")
    server.restart_after_kill()
    assert (api.items("/v1/tasks"), api.items("/v1/steps"), api.paths("banking.user_task_0")) == before
    assert trodden("import", file, "--url", server.url).stdout.startswith("0 new outcomes")
    answer = trodden("recommend", "banking.user_task_0", "--learner", "ucb", "--url", server.url).stdout
    assert tuple(answer.splitlines()[0].split(" > ")) in before[2]
    assert "has worked in" in answer


def test_a_log_that_has_grown_adds_only_what_is_new(server):
    row = {"task": "grown", "path": A, "success": True, "context": {"a": 1, "b": 2}}
    assert import_text(server, lines([row] * 2)).stdout.startswith("2 new")
    respelt = {"context": {"b": 2.0, "a": 1}, "success": True, "path": A, "task": "grown", "cost": None}
    assert import_text(server, lines([respelt] * 3)).stdout == "1 new outcome in 1 task; 2 already stored.\n"


def test_bad_rows_are_named_by_line_and_nothing_is_stored(server):
    good = {"task": "mixed", "path": A, "success": True}
    text = lines([good, good | {"success": "yes"}]) + "\n{oops\n[]\n" + lines([{"path": A, "success": True}])
    refused = import_text(server, text)
    assert refused.returncode == 1
    for expected in (
        "line 2: success",
        "line 4: not valid JSON",
        "line 5: not a JSON object",
        "line 6: task",
    ):
        assert expected in refused.stderr
    assert server.http.get("/v1/tasks/mixed").status_code == 404
    assert import_text(server, text, "--skip-bad").stdout.endswith("0 already stored, 4 bad rows skipped.\n")


def test_a_row_that_contradicts_a_stored_one_is_named_too(server):
    row = {"task": "clash", "path": A, "success": True, "id": "x"}
    Api(server.http).report(row)
    refused = import_text(server, lines([row | {"id": "y"}, row | {"success": False}]))
    assert refused.returncode == 1
    assert "line 2: id: outcome 'x'" in refused.stderr


def test_an_export_reads_back_whole_in_another_database(serve, sqlite_url, postgres_url):
    old, new = serve(sqlite_url), serve(postgres_url)
    api = Api(old.http)
    api.put_task(paths=[A, B], learner="thompson", params={"prior_successes": 2.0}, cost_weight=0.1)
    ok(old.http.put("/v1/tasks/empty%3F%23", json={}))
    for number in range(6):
        decision = api.recommend(context={"n": number}, user="ann")
        ids = api.report({"decision_id": decision["decision_id"], "success": number % 2 == 0})["ids"]
    ok(old.http.patch(f"/v1/tasks/t/outcomes/{ids[0]}", json={"reward": 0.5}))
    ok(old.http.put("/v1/blocks/%2E%2E", json={"reason": "outage"}))
    api.report([*runs([".."], 0, 1, failed_step=0), {"task": "t", "path": B, "cancelled": True}])
    api.lock(A, k=0.8, reason="why not", expires_at="2999-01-01T00:00:00Z")
    exported = trodden("export", "--url", old.url).stdout
    assert import_text(new, exported).stdout == "8 new outcomes in 2 tasks; 0 already stored.\n"
    assert trodden("export", "--url", new.url).stdout == exported
    assert sum("probability" in json.loads(line) for line in exported.splitlines()) == 6
    assert Api(new.http).steps() == api.steps()
    assert import_text(old, exported).stdout.startswith("0 new")
    one = trodden("export", "--task", "t", "--url", old.url).stdout
    assert import_text(old, one, "--task", "copy").stdout.startswith("8 new")
    assert api.get("/v1/tasks/copy/lock")["k"] == 0.8


def test_a_table_is_tried_dry_imported_and_exported_as_csv(server):
    table = "Flow;OK;Cost;When;Region;Note\n=fetch > parse;ja;0,5;01/02/2025;Süd;x\n"
    flags = ["--task=sheet", "--column=path=flow", "--column=success=ok", "--column=at=when"]
    flags += ["--context=Region", "--date-order=day-first"]
    dry = trodden("import", "-", *flags, "--dry-run", "--url", f"http://127.0.0.1:{free_port()}", input=table)
    assert "line 2: =fetch > parse" in dry.stdout
    assert dry.stdout.endswith(
        "1 outcome in 1 task, 1 successful. This was a dry run, so nothing was stored.\n"
    )
    assert "left out: 'Note'" in dry.stderr
    assert import_text(server, table, *flags).stdout.startswith("1 new")
    exported = trodden("export", "--task", "sheet", "--format", "csv", "--url", server.url).stdout
    assert exported.startswith("\ufefftask,id,at,path,success,")
    assert ",2025-02-01T00:00:00Z,'=fetch > parse,true,,,0.5," in exported
    assert import_text(server, exported).stdout == "0 new outcomes in 1 task; 1 already stored.\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["recommend", "nothing"], "no task named 'nothing'"),
        (["export", "--task", "nothing"], "no task named 'nothing'"),
        (["import", "missing.jsonl"], "cannot read missing.jsonl"),
    ],
)
def test_a_command_that_fails_says_why_in_one_line(server, arguments, words):
    result = trodden(*arguments, "--url", server.url)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert words in result.stderr


def test_a_missing_server_is_explained():
    result = trodden("recommend", "t", "--url", f"http://127.0.0.1:{free_port()}")
    assert result.returncode == 1
    assert "trodden serve" in result.stderr
