import json
import re

import pytest

from tests.support.api import A, B, C, runs
from tests.support.jobs import report_jobs
from tests.support.pages import block, submit, visit, words


def between(text, start, end):
    return text.partition(start)[2].partition(end)[0]


def test_a_task_without_jobs_shows_none(api):
    api.report(runs(A, 8, 2, cost=1))
    for url in ("/", "/tools", "/tasks/t", "/tasks/t/steps", "/tasks/t/outcomes"):
        assert not re.search("job|attempt|later", words(visit(api, url)), re.I), url


def test_the_page_shows_jobs_where_only_requests_allow_them(api):
    report_jobs(api)
    api.put_task(learner="ucb")
    page = words(visit(api, "/tasks/t"))
    assert "Jobs that succeed 93% 93 of 100 Success lately 60% last 100 first attempts" in page
    assert "Attempts 1.46 for each job Cost 3.2 for each job" in page
    assert "2 30 of 40 30% 4 3 3 of 6 3% 10" in page
    order = between(page, "Learned order", "What later")
    assert sum(" ".join(path) in order for path in (A, B, C)) >= 2
    assert "a job of 3 attempts" in order
    assert "not run" not in page
    assert "first attempts; 93% of all jobs" in words(visit(api, "/"))
    for url in ("/tools", "/tasks/t/steps"):
        assert re.search(
            r"browser failing.* 5% \S+ its latest calls 40 40 later 10 10 later .* 98% in later attempts",
            words(visit(api, url)),
        )


def test_the_page_stands_when_no_path_can_be_given(api):
    report_jobs(api)
    api.put_task(paths=[A])
    block(api, "fetch")
    page = words(visit(api, "/tasks/t"))
    assert ("93 of 100" in page, "Learned order" in page) == (True, False)


@pytest.mark.parametrize(("worked", "rescued", "flagged"), [(40, 50, False), (40, 10, False), (0, 90, True)])
def test_a_first_try_that_often_fails_is_no_concern_unless_it_never_works(api, worked, rescued, flagged):
    first = [
        run | {"failed_step": None if run["success"] else 0} for run in runs(["cheap"], worked, 100 - worked)
    ]
    api.report(first + runs(B, rescued, tried=[["cheap"]]))
    assert ("Failing step" in words(visit(api, "/"))) == flagged


def test_the_review_of_a_lock_says_that_it_ends_the_rescues(api):
    report_jobs(api)
    lock, pin = (words(submit(api, "/tasks/t/steer", path=json.dumps(A), k=k)) for k in ("1", "0.5"))
    assert "rescued 33 jobs. Under a lock, a job is given up" in lock
    assert ("rescued 33 jobs" in pin, "given up" in pin) == (True, False)


def test_attempts_are_set_and_audited(api):
    api.put_task()
    assert submit(api, "/tasks/t/settings", attempts="11").status_code == 422
    submit(api, "/tasks/t/settings", attempts="3")
    assert api.get("/v1/tasks/t")["attempts"] == 3
    assert re.search(r"attempts \w+ → 3", words(visit(api, "/tasks/t/audit")))


def test_trying_a_job_shows_its_plan_and_when_to_give_up(api):
    report_jobs(api)
    tried = '{"path": ["fetch", "parse"], "failed_step": "fetch"}'
    planned = words(visit(api, "/tasks/t/try", tried=tried, attempts=3)).partition("Suggestions")[2]
    assert re.search("then (browser parse|cache llm) On this plan the job succeeds", planned)
    spent = words(visit(api, "/tasks/t/try", tried="fetch > parse\nbrowser > parse", attempts=2))
    assert re.search(r"each path\. \d+ give up Suggestions", spent)
    assert "no attempt is left" in spent
    assert "has a step with no name" in words(visit(api, "/tasks/t/try", 422, tried="fetch >"))


def test_a_jobs_attempts_stand_together(api):
    api.report(
        runs(A, 0, 1, job="a&b") + runs(C, 1) + runs(B, 1, job="a&b", tried=[A]) + runs(C, 1, tried=[A, B])
    )
    page = visit(api, "/tasks/t/outcomes")
    assert re.search(
        "attempt 3 Failed before: fetch › parse, then browser › parse .* "
        "failed fetch parse job a&b [^a-z]* just now worked browser parse attempt 2 .* worked cache llm",
        re.sub(r"\d+ s ago", "just now", words(page)),
    )
    assert "?job=a%26b" in page.text
    one = words(visit(api, "/tasks/t/outcomes", job="a&b"))
    assert ("attempt 2" in one, "cache" in one) == (True, False)
