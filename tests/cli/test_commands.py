"""`trodden import`, `export` and `recommend`, against real server processes."""

import json
import os
import re
from subprocess import CompletedProcess

import pytest
from typer.testing import CliRunner

from tests.support.api import A, Api, B, ok, runs
from tests.support.servers import Server, free_port
from tests.support.servers import trodden as trodden_process
from tests.traces.making import agent, request, tool
from trodden.cli.main import app


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('cli') / 'trodden.db'}") as server:
        yield server


def trodden(*arguments, input=None):
    """In this process, which spares a second or so for each command."""
    unset = {name: None for name in os.environ if name.startswith("TRODDEN_")}
    result = CliRunner().invoke(app, list(map(str, arguments)), input, unset, catch_exceptions=False)
    return CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def import_text(server, text, *flags):
    return trodden("import", "-", "--url", server.url, *flags, input=text)


def test_real_runs_are_stored_once_and_survive_a_kill(serve, database_url, shared_data):
    server = serve(database_url)
    api, file = Api(server.http), shared_data / "runs" / "agentdojo.jsonl"
    first = trodden_process("import", "-", input=file.read_text(), TRODDEN_URL=server.url)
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


def import_events(server, task, *events):
    log = "case,activity,time\n" + "".join(f"{case},{step},2025-03-{day:02}\n" for case, step, day in events)
    return import_text(server, log, "--task", task, "--success-if-ends", "ship")


def test_cases_that_gain_events_are_brought_up_to_date(server):
    api, names = Api(server.http), [f"#{number}/.." for number in range(45)]
    first = [("done", "ship", 1), *((name, "receive", 1) for name in names)]
    second = first + [(name, "ship", 3) for name in names] + [("new", "ship", 3)]
    third = [*second, (names[0], "pack", 2)]
    assert import_events(server, "orders", *first).stdout.startswith("46 new")
    ok(server.http.patch("/v1/tasks/orders/outcomes/%230%2F%2E%2E", json={"reward": 0.5}))
    ok(server.http.delete("/v1/tasks/orders/outcomes/%231%2F%2E%2E"))
    said = [import_events(server, "orders", *log).stdout for log in (second, third, third, second, first)]
    assert said == [
        "1 new outcome in 1 task; 44 cases brought up to date, 2 already stored.\n",
        "0 new outcomes in 1 task; 1 case brought up to date, 46 already stored.\n",
        *["0 new outcomes in 1 task; 47 already stored.\n"] * 2,
        "0 new outcomes in 1 task; 46 already stored.\n",
    ]
    counts = {
        path: (row["runs"], row["successes"]) for path, row in api.paths("orders").items() if row["runs"]
    }
    assert counts == {("ship",): (2, 2), ("receive", "ship"): (43, 43), ("receive", "pack", "ship"): (1, 1)}
    case = api.get("/v1/tasks/orders/outcomes/%230%2F%2E%2E")
    assert (case["reward"], case["latency_ms"]) == (0.5, 2 * 86_400_000)


@pytest.mark.parametrize(("task", "step", "day"), [("later", "receive", 2), ("other", "return", 1)])
def test_another_case_with_the_same_id_is_still_a_clash(server, task, step, day):
    import_events(server, task, (1, "receive", 1), (2, "ship", 1))
    refused = import_events(server, task, (1, step, day), (1, "ship", 3))
    assert (refused.returncode, "(case '1'): id:" in refused.stderr) == (1, True)
    assert Api(server.http).get(f"/v1/tasks/{task}/outcomes/1")["path"] == ["receive"]


def test_files_that_were_imported_without_their_durations_add_nothing(server):
    table = "task,path,success,start_time,end_time\ntimed,a,1,2025-03-01 09:00,2025-03-01 09:02"
    log = "task,case,activity,success,start_time,end_time\ntimed,1,a,1,2025-03-01 09:00,2025-03-01 09:02"
    for text, again in ((table, "1 already stored"), (log, "1 case brought up to date, 0 already stored")):
        assert import_text(server, text, "--column", "end=").stdout.startswith("1 new")
        assert import_text(server, text).stdout == f"0 new outcomes in 1 task; {again}.\n"
    assert Api(server.http).get("/v1/tasks/timed/outcomes/1")["latency_ms"] == 120_000


def test_a_name_near_a_known_one_is_pointed_out(server):
    run = {"task": "sum up", "path": ["fetch"], "success": True}
    assert "differs" not in import_text(server, lines([run])).stderr
    said = import_text(server, lines([run | {"task": " Sum up ", "path": ["fetch", "Fetch"]}])).stderr
    assert "The task ' Sum up ' differs from 'sum up' only by spaces or case" in said
    assert "The step 'Fetch' differs from 'fetch'" in said


def test_a_name_that_the_locale_lacks_is_printed_escaped():
    row = lines([{"task": "t", "path": ["résumé"], "success": True}])
    result = trodden_process("import", "-", "--dry-run", input=row, PYTHONIOENCODING="ascii")
    assert (result.returncode, r"r\u00e9sum\u00e9" in result.stdout) == (0, True)


def test_a_traced_run_that_the_receiver_knew_better_counts_once(server):
    spans = [agent("traced", 1, 0, 0, 9, error="E"), tool(A[0], 2, 1, 1, 2, error="E")]
    # As the receiver stores a run whose decision had more steps than ran.
    whole = {"task": "traced", "id": f"otel-{1:032x}-{1:016x}", "path": A, "success": False}
    Api(server.http).report(whole)
    assert (
        import_text(server, lines([request(spans)])).stdout == "0 new outcomes in 1 task; 1 already stored.\n"
    )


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
    result = trodden_process("recommend", "t", "--url", f"http://127.0.0.1:{free_port()}")
    assert result.returncode == 1
    assert "trodden serve" in result.stderr


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_jobs_read_back_from_an_export(server, format):
    api, task, copy = Api(server.http), f"jobs-{format}", f"copy-{format}"
    api.put_task(task, paths=[A, B], attempts=3, learner="ucb")
    tried = [{"path": A, "failed_step": "fetch", "error": '2026-01-010x1f0x1f;=said "no"'}, []]
    decision = api.recommend(task, tried=tried, job="=1; é")["decision_id"]
    api.report([*runs(A, 0, 1, task, job="007"), {"decision_id": decision, "success": True}])
    exported = trodden("export", "--task", task, "--format", format, "--url", server.url).stdout
    assert import_text(server, exported).stdout.startswith("0 new")
    assert import_text(server, exported, "--task", copy).stdout.startswith("2 new")
    first, second = (api.items(f"/v1/tasks/{name}/outcomes") for name in (task, copy))
    assert [(item["job"], len(item.get("tried", ()))) for item in first] == [("=1; é", 2), ("007", 0)]
    assert second == [item | {"task": copy} for item in first]
    assert api.get(f"/v1/tasks/{copy}")["attempts"] == (3 if format == "jsonl" else 1)


def test_a_table_that_was_imported_without_its_job_column_adds_nothing(server):
    table = "task,path,success,job\nnightly,a,no,j1\nnightly,a,no,j2\n"
    assert import_text(server, table, "--column=job=").stdout.startswith("2 new")
    assert import_text(server, table + "nightly,a,no,j3\n").stdout.startswith("1 new outcome in 1 task; 2 al")
    assert "other content" in import_text(server, table + "nightly,a,no,j4\n").stderr


def test_a_recommendation_takes_failed_attempts_and_gives_its_plan(server):
    Api(server.http).put_task("tries", paths=[A, B, ["ocr"]], learner="ucb")
    command = ["recommend", "tries", "--url", server.url, "--tried", "fetch > parse"]
    planned = trodden(*command, "--attempts", 3).stdout
    assert ("ocr" in planned, "  then " in planned, "fetch" in planned) == (True, True, False)
    assert "Give up: no attempt is left" in trodden(*command).stdout
    assert "has a step with no name" in trodden(*command, "--tried", "a >").stderr


def texts_of(server, task):
    outcomes = Api(server.http).items(f"/v1/tasks/{task}/outcomes")
    return [(each.get("text"), each.get("text_features")) for each in outcomes]


def test_a_text_column_is_taken_in_and_repeats_no_row_imported_without_it(server):
    table = 'path,success,Text\nfetch,yes,"Two\nlines"\nfetch,yes,n/a\nfetch,no,\n'
    assert import_text(server, table, "--task", "worded").stdout.startswith("3 new")
    assert import_text(server, table, "--task", "worded").stdout.startswith("0 new")
    assert [features and features["length"] for _, features in texts_of(server, "worded")] == [None, 3, 9]
    assert import_text(server, table, "--task", "bare", "--column", "text=").stdout.startswith("3 new")
    assert import_text(server, table, "--task", "bare").stdout.startswith("0 new")
    events = "case,activity,success,prompt\n1,fetch,yes,first\n1,parse,yes,the second\n"
    assert import_text(server, events, "--task", "cases", "--column", "text=prompt").returncode == 0
    assert texts_of(server, "cases")[0][1]["length"] == 5


@pytest.mark.parametrize(("form", "keep"), [("jsonl", True), ("jsonl", False), ("csv", False), ("csv", True)])
def test_an_export_brings_back_features_and_kept_texts(server, form, keep):
    api, task = Api(server.http), f"texts-{form}-{keep}"
    api.put_task(task, keep_text=keep)
    said = [{"text": " =1+1\nZoë "}, {"embedding": [1, -2]}, {"text": "both", "embedding": [3, 1]}, {}]
    api.report([{"task": task, "path": A, "success": True} | each for each in said])
    before, exported = (
        texts_of(server, task),
        trodden("export", "--task", task, "--format", form, "--url", server.url),
    )
    ok(api.http.delete(f"/v1/tasks/{task}"))
    if form == "csv":
        api.put_task(task, keep_text=keep)
    assert import_text(server, exported.stdout).stdout.startswith("4 new")
    assert texts_of(server, task) == before
    assert any(text for text, _ in before) == keep


def test_recommend_takes_a_text_of_any_length(server):
    api = Api(server.http)
    api.put_task("asked", paths=[A])
    flags = ("--text", "-", "--context", "size=3", "--json", "--url", server.url)
    answer = json.loads(trodden("recommend", "asked", *flags, input="é" * 90_000).stdout)
    api.report({"decision_id": answer["decision_id"], "success": True})
    (outcome,) = api.items("/v1/tasks/asked/outcomes")
    assert (outcome["text_features"]["length"], outcome["context"]) == (90_000, {"size": 3})


def test_gain_prints_both_arms_and_survives_a_csv_export(server):
    api, trial = Api(server.http), {"by": "job", "share": 0.5}
    api.put_task("gain", paths=[A, B], baseline={"paths": [A], "share": 0.5})
    api.report({"decision_id": api.recommend("gain")["decision_id"], "cancelled": True})
    trial["id"] = api.items("/v1/tasks/gain/outcomes")[0]["baseline_trial"]["id"]
    rows = runs(A, 20, 30, "gain", mode="baseline", cost=2) + runs(B, 45, 5, "gain", mode="learned", cost=1)
    import_text(server, lines(row | {"baseline_trial": trial | {"group": n}} for n, row in enumerate(rows)))
    printed = trodden("gain", "gain", "--url", server.url).stdout
    assert printed.startswith("Trodden does better than the baseline.\n50 learned jobs, and 50 on")
    assert re.search(r"success +40.0% +90.0% +\+50.0 \(.*\) +\+25 \(.*\ncost +2 +1 +-1 \(", printed)
    table = trodden("export", "--task", "gain", "--format", "csv", "--url", server.url).stdout
    ok(api.http.delete("/v1/tasks/gain"))
    api.put_task("gain", baseline={"paths": [A]})
    import_text(server, table)
    assert trodden("gain", "gain", "--url", server.url).stdout == printed
