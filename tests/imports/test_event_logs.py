"""One step to a row."""

import pytest

from tests.imports.reading import Unreadable, check, read

LOG = """Case ID,Activity,Timestamp,lifecycle,cost,channel
c1,ship,2025-03-14 11:00+01:00,complete,2,post
c2,receive,2025-03-14 09:00,complete,,desk
c1,receive,2025-03-14 08:00,start,,web
c1,receive,2025-03-14 09:30,complete,0.5,web
c2,reject,2025-03-14 09:00,complete,,desk
"""


def test_a_case_is_its_completed_events_in_order_of_time():
    first, second = read(LOG, task="t", success_if_has=["Ship"], context=["channel"])
    assert first == {
        "task": "t",
        "id": "c1",
        "at": "2025-03-14T09:30:00Z",
        "path": ["receive", "ship"],
        "steps": [{"name": "receive", "cost": 0.5, "latency_ms": 5_400_000}, {"name": "ship", "cost": 2}],
        "success": True,
        "cost": 2.5,
        "latency_ms": 7_200_000,
        "context": {"channel": "web"},
    }
    assert (second["path"], second["success"]) == (["receive", "reject"], False)


@pytest.mark.parametrize(
    ("rule", "verdicts"),
    [
        ({"success_if_ends": ["ship", "reject"]}, [True, True]),
        ({"success_if_ends": ["receive"]}, [False, False]),
        ({"success_if_has": ["receive"], "success_if_lacks": ["ship"]}, [False, True]),
    ],
)
def test_options_say_what_counts_as_success(rule, verdicts):
    assert [run["success"] for run in read(LOG, task="t", **rule)] == verdicts


@pytest.mark.parametrize(
    ("rule", "words"), [({}, "--success-if-has"), ({"success_if_has": ["shop"]}, "'shop'")]
)
def test_without_a_rule_that_fits_the_activities_are_listed(rule, words):
    with pytest.raises(Unreadable, match=rf"{words}.*'receive' \(2\)"):
        read(LOG, task="t", **rule)


def test_a_success_column_is_the_cases_unless_said_to_be_the_steps():
    log = "case,activity,success\n1,a,yes\n1,b,no\n2,a,\n2,b,yes"
    [run], [bad], _ = check(log, task="t")
    assert (run["id"], run["success"]) == ("2", True)
    assert "--column step_success=HEADER" in bad
    failed, _ = read(log, task="t", column=["step_success=success"])
    assert (failed["success"], failed["failed_step"]) == (False, 1)


@pytest.mark.parametrize("spoilt", ["c1,ship,never", "c1,ship,,,,,,extra", 'c1,"ship"x', "c1,,2025-03-14"])
def test_a_bad_event_keeps_its_whole_case_out(spoilt):
    [run], [bad], _ = check(LOG + spoilt, task="t", success_if_lacks=["reject"])
    assert (run["id"], bad[:7]) == ("c2", "line 7:")


def test_tasks_may_number_their_cases_alike_but_a_slip_does_not_split_a_case():
    log = "task,case,activity,success\ncafé,1,a,1\nbar,1,x,1\ncafe\u0301,1,b,1\n"
    assert [run["path"] for run in read(log)] == [["a", "b"], ["x"]]
    assert "task: the case's rows differ" in check(log + "BAR,1,y,1").bad[0]


def test_a_row_without_its_task_does_not_split_a_case():
    log = "task,case,activity\nt,1,a\n,1,b\n"
    for options in ({}, {"task": "given"}):
        assert [run["path"] for run in read(log, success_if_has=["b"], **options)] == [["a", "b"]]
    assert check(log + "u,1,c", success_if_has=["b"]).outcomes == []


def test_a_log_with_the_newest_first_reads_the_same():
    rows = ["1,receive,2025-03-14", "1,pack,2025-03-14", "1,ship,2025-03-15"]
    for listed in (rows, rows[::-1]):
        [run] = read("\n".join(["case,activity,date", *listed]), task="t", success_if_has=["ship"])
        assert run["path"] == ["receive", "pack", "ship"]


def test_a_failed_activity_is_a_step_and_what_is_left_out_is_named():
    log = "case,activity,lifecycle\n1,a,Scheduled\n1,a,Done\n1,b,FAILED"
    [run], _, notes = check(log, task="t", success_if_lacks=["b"])
    assert (run["path"], run["failed_step"]) == (["a", "b"], 1)
    assert "1 ('scheduled')" in notes
    assert "--column time=HEADER" in notes


def test_a_real_log(shared_data):
    content = (shared_data / "runs" / "receipt_events.csv.gz").read_bytes()
    runs = read(content, task="t", success_if_has=["T05 Print and send confirmation of receipt"])
    assert (len(runs), sum(len(run["path"]) for run in runs)) == (1434, 8577)
    assert sum(run["success"] for run in runs) == 1300
