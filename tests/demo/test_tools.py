"""The tools fail because of what is in the files, and for no other reason."""

from decimal import Decimal
from itertools import product
from random import Random

import pytest

from trodden.cli.demo.attachments import ATTACHMENTS
from trodden.cli.demo.due_dates import DUE_DATES
from trodden.cli.demo.invoice_tools import ParserRules, invoices
from trodden.cli.demo.orchestrator import run_path
from trodden.cli.demo.workload import Job

BEST = ["detect-encoding", "strip-banner", "sniff-csv", "locale-numbers"]
SECOND_BEST = [*BEST[:-1], "guess-numbers"]
GERMAN = Job(
    "# Invoice 7\n\nitem;amount\nKühlmittel;1.234,50\n".encode("cp1252"),
    {"country": "DE"},
    [("Kühlmittel", Decimal("1234.50"))],
)


@pytest.fixture
def breakable(tmp_path):
    return ParserRules(tmp_path)


@pytest.fixture
def reading(breakable):
    return invoices(breakable)


def jobs(workload):
    random = Random(0)
    return [workload.new_job(random) for _ in range(200)]


def rate(workload, path, files):
    return sum(run_path(workload, path, job).success for job in files) / len(files)


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        (BEST, None),
        (SECOND_BEST, None),
        (["utf-8", *BEST[1:]], "utf-8: UnicodeDecodeError: invalid start byte"),
        (["cp1252", "semicolon-csv", BEST[-1]], "semicolon-csv: ValueError: the first row is not the header"),
        ([*BEST[:-1], "plain-numbers"], "plain-numbers: ValueError: an amount is not a number"),
    ],
)
def test_the_file_decides_which_step_fails(reading, path, fault):
    assert run_path(reading, path, GERMAN).fault == fault


def test_steps_are_reported_up_to_the_one_that_raised(reading):
    steps = run_path(reading, ["cp1252", "split-commas", "us-numbers"], GERMAN).steps
    assert [(step["name"], step["success"]) for step in steps] == [("cp1252", True), ("split-commas", False)]
    assert [bool(step["error"]) for step in steps] == [False, True]
    assert sum(step["latency_ms"] for step in steps) > 0


def test_a_wrong_result_is_a_failure_that_names_no_step(reading):
    attempt = run_path(reading, [*BEST[:-1], "us-numbers"], GERMAN)
    assert not attempt.success
    assert [step["success"] for step in attempt.steps] == [None] * 4


def test_every_invoice_tool_works_on_some_files_and_most_paths_are_poor(reading):
    files = jobs(reading)
    paths = [tuple(filter(None, choice)) for choice in product(*reading.stages)]
    rates = {path: rate(reading, path, files) for path in paths}
    assert list(max(rates, key=rates.get)) == BEST
    assert 0.9 < max(rates.values()) < 1
    assert sum(rates.values()) / len(rates) < 0.2
    assert {step for path in paths if rates[path] for step in path} == set(reading.tools)


@pytest.mark.parametrize(("broken", "spare"), [(BEST, SECOND_BEST), (SECOND_BEST, BEST)])
def test_the_break_is_real_and_leaves_another_way(reading, breakable, broken, spare):
    breakable.truncate(broken[-1])
    assert run_path(reading, broken, GERMAN).fault.startswith(f"{broken[-1]}: JSONDecodeError")
    assert rate(reading, broken, jobs(reading)) == 0
    assert rate(reading, spare, jobs(reading)) > 0.8


@pytest.mark.parametrize(
    ("country", "parser"), [("US", "month-first"), ("GB", "day-first"), ("JP", "year-first")]
)
def test_the_right_date_parser_depends_on_the_country(country, parser):
    files = [job for job in jobs(DUE_DATES) if job.context["country"] == country]
    good = [name for name in DUE_DATES.stages[1] if rate(DUE_DATES, ["date-after-due", name], files) > 0.5]
    assert good == [parser]


def test_only_one_way_unpacks_nearly_every_attachment():
    files = jobs(ATTACHMENTS)
    good = [path for path in product(*ATTACHMENTS.stages) if rate(ATTACHMENTS, path, files) > 0.8]
    assert good == [("mime-base64", "unpack-by-magic")]
