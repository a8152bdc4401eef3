"""`trodden analyze`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure

# Status 1 is for a server that is away or refuses the key, and 2 is also Typer's for a bad flag.
BAD_PLAN, OVER_BUDGET = 2, 3


def analyze(
    plan_file: Annotated[
        str, typer.Argument(metavar="PLAN_FILE", help="JSON or YAML; - for standard input.")
    ],
    task: Annotated[str | None, typer.Option(help="Steps without `p` take what this task learned.")] = None,
    budget: Annotated[float | None, typer.Option(help="The highest acceptable chance of failure.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """See how likely a plan is to work. Exits with 3 if it is over budget, and 2 for a bad file."""
    from trodden.cli.plan_report import report
    from trodden.domain.errors import Problem
    from trodden.plans.analysis import Knowledge, answer
    from trodden.plans.question import read_question

    try:
        flags = {name: value for name, value in (("task", task), ("budget", budget)) if value is not None}
        request = _read(plan_file) | flags
        question = read_question(request, compares="plans" in request)
        if question.task is None:
            found = answer(question, Knowledge())
        elif question.self_contained and task is None:
            unasked = (
                "Every step has a `p`, so the task's budget and runs were not used. Give --task for them."
            )
            found = answer(question, Knowledge(warnings=[unasked]))
        else:
            found = _ask(url, "/v1/analyze/compare" if question.compares else "/v1/analyze", request)
    except Problem as problem:
        raise Failure(problem.detail, BAD_PLAN) from None
    print(json.dumps(found, ensure_ascii=False, indent=2) if as_json else report(found, request))
    if (found["items"][0] if question.compares else found)["within_budget"] is False:
        raise typer.Exit(OVER_BUDGET)


def _read(name: str) -> dict[str, Any]:
    from trodden.domain.errors import invalid
    from trodden.plans.documents import MAX_BYTES, as_request, decoded, from_json, from_json_or_yaml

    source = "standard input" if name == "-" else name
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            text = decoded(file.read(MAX_BYTES + 1), source)
    except OSError as error:
        raise invalid(source, f"it cannot be read: {error.strerror}") from None
    parse = from_json if name.lower().endswith(".json") else from_json_or_yaml
    return as_request(parse(text, source), source)


def _ask(url: str, target: str, request: dict[str, Any]) -> Any:
    from trodden.cli.remote import Remote, ServerRefusal

    try:
        return Remote(url).call("POST", target, request, request.get("task"))
    except ServerRefusal as refusal:
        raise Failure(str(refusal), BAD_PLAN if refusal.status in (413, 422) else 1) from None
