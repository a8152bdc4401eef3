"""What workflow engines, experiment trackers and mining tools export."""

import gzip
import json
import pickle

import pytest

from tests.imports.reading import Unreadable, check, read, refusal
from tests.traces.making import agent, request

TASKS = """run,tool,state,start_date,end_date
a,pick,success,2025-05-01 03:00,2025-05-01 03:01
a,slow,skipped,,
a,store,success,2025-05-01 03:01,2025-05-01 03:10
b,pick,success,2025-05-02 03:00,2025-05-02 03:01
b,store,failed,2025-05-02 03:01,2025-05-02 03:02
b,notify,upstream_failed,,
c,store,killed,2025-05-03 03:00,2025-05-03 03:04
"""
XES = """<?xml version="1.0" encoding="UTF-8"?>
<!-- Written by <a tool> -->
<log xmlns="http://www.xes-standard.org/"><string key="concept:name" value="The log"/>
<trace><string key="concept:name" value="7"/><int key="size" value="3"/>
<event><string key="concept:name" value="Prüfen"/>
<date key="time:timestamp" value="2025-05-01T08:00:00Z"/></event>
<event><date key="time:timestamp" value="2025-05-01T08:30:00Z"/>
<string key="concept:name" value="Pay"/></event>
</trace></log>"""


def verdict(run):
    return "cancelled" if run.get("cancelled") else run["success"]


def test_a_runs_status_is_its_verdict():
    words = ["FINISHED", "TrialState.FAIL", "Timed Out", "WORKFLOW_EXECUTION_STATUS_CANCELED", "running", "✓"]
    runs, bad, notes = check("path,Status\n" + "\n".join(f"a,{word}" for word in words), task="t")
    assert (list(map(verdict, runs)), bad) == ([True, False, False, "cancelled", True], [])
    assert "Runs left out as unfinished: 1." in notes


def test_other_words_are_given_a_meaning_and_never_skipped():
    table = "task,path,state\nt,a,TERMINATED\nt,b,error\nt,c,finished"
    assert "--status WORD=success" in refusal(table)
    assert "--skip-bad" not in refusal(table) + refusal("task,path,success,cost\nt,a,yes,much\nt,b,no,1")
    assert "--skip-bad" in refusal("task,path,success,cost\nt,a,no,much\nt,b,yes,1")
    runs = read(table, status=["terminated=success", "Finished=failure"])
    assert list(map(verdict, runs)) == [True, False, False]
    assert "'done=good' is not understood" in refusal(table, "--status=done=good")


@pytest.mark.parametrize(
    "told", [{"column": ["step_success=state"]}, {"column": ["lifecycle=state"], "success_if_ends": "store"}]
)
def test_steps_that_did_not_run_are_left_out_and_one_that_failed_is_no_success(told):
    runs = read(TASKS, task="t", **told | {"column": [*told["column"], "start=start_date"]})
    assert [(run["path"], verdict(run), run["latency_ms"] / 60_000) for run in runs] == [
        (["pick", "store"], True, 10),
        (["pick", "store"], False, 2),
        (["store"], "cancelled", 4),
    ]
    assert (runs[1]["failed_step"], runs[1]["at"]) == (1, "2025-05-02T03:00:00Z")


def test_a_case_with_a_step_under_way_waits():
    runs, _, notes = check(TASKS + "a,notify,queued,,", task="t", column="step_success=state")
    assert ([run["id"] for run in runs], "Cases left out as unfinished: 1." in notes) == (["b", "c"], True)


def test_a_case_lasts_from_its_first_start():
    log = "case,activity,time:timestamp,start_timestamp\n1,a,2025-05-01 10:00,2025-05-01 09:00\n"
    [run] = read(log + "1,b,2025-05-01 10:05,2025-05-01 10:03", task="t", success_if_has="b")
    assert [each["latency_ms"] / 60_000 for each in (run, *run["steps"])] == [65, 60, 2]


def test_a_runs_start_and_end_give_its_latency_and_leave_its_id_as_it_was():
    table = "task,path,success,start_time,end_time\nt,a,1,2025-05-01 09:00,2025-05-01 09:02\n"
    table += "t,b,1,2025-05-01,soon"
    (timed, untimed), bad, notes = check(table)
    assert (timed["latency_ms"], "latency_ms" in untimed, bad) == (120_000, False, [])
    assert "end_time: 'soon' is not a time" in notes
    assert timed["id"] == read(table, column="end=")[0]["id"] == "row-db8e62ca0230b0e56552d557-0"
    assert "line 3: end_time: 'soon'" in check(table, column="end=end_time").bad[0]


@pytest.mark.parametrize(
    ("time", "options"),
    [("30-01-2025:07.45", {}), ("07h45 le 30/01/25", {"time_format": "%Hh%M le %d/%m/%y"})],
)
def test_unusual_times(time, options):
    assert read(f"task,path,success,at\nt,a,1,{time}", **options)[0]["at"] == "2025-01-30T07:45:00Z"


def test_xes_is_an_event_log():
    for content in (XES, gzip.compress(XES.replace("UTF-8", "ISO-8859-1").encode("latin-1"))):
        [run] = read(content, task="t", success_if_ends="pay", context="case:size")
        assert (run["id"], run["path"], run["latency_ms"]) == ("7", ["Prüfen", "Pay"], 1_800_000)
        assert run["context"] == {"case:size": 3}
    with pytest.raises(Unreadable, match="XES, but damaged or cut short"):
        read(XES[:-5], task="t", success_if_ends="pay")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (pickle.dumps([]), "pickle"),
        (b"SQLite format 3\0\x10\0", "database"),
        ("<!DOCTYPE html>\n<html><body>Sign in", "web page"),
        ('<?xml version="1.0"?>\n<WorkflowLog><Process/></WorkflowLog>', "MXML"),
        ("<log><object-types></object-types><events></events></log>", "OCEL"),
        ("- task: t\n  path: [a]\n", "YAML"),
        ('[{"traceId": "1", "id": "2", "localEndpoint": {}}]', "Zipkin"),
        ('{"name": "a", "context": {}, "parent_id": null, "resource": {}}', "console exporter"),
    ],
)
def test_a_format_that_is_not_read_is_named(content, name):
    assert name in refusal(content, "--task=t")


def test_a_trace_with_half_a_character_is_read():
    said = {"input.value": "Hi \ud83d", "gen_ai.response.id": "\ud83d", "gen_ai.usage.input_tokens": 1}
    assert len(read(json.dumps(request([agent("a", 1, 0, 0, 1, said)])))) == 1
