"""`trodden recommend` and `trodden export`."""

import json
import sys
from typing import Annotated, Any, Literal

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure, path_text


def recommend(
    task: str,
    learner: Annotated[str | None, typer.Option(help="By default, the task's own.")] = None,
    user: Annotated[str | None, typer.Option(help="Who the run is for.")] = None,
    context: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Repeatable.")] = None,
    text: Annotated[str | None, typer.Option(help="The request in the user's words; - reads stdin.")] = None,
    done: Annotated[list[str] | None, typer.Option(help="A step that has succeeded; repeatable.")] = None,
    avoid: Annotated[list[str] | None, typer.Option(help="A step to do without; repeatable.")] = None,
    tried: Annotated[
        list[str] | None, typer.Option(metavar="'A > B'", help="A path that failed on this job; repeatable.")
    ] = None,
    attempts: Annotated[int | None, typer.Option(help="How many the job may have.")] = None,
    job: Annotated[str | None, typer.Option(help="Groups a job's attempts.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Ask which path to take, and see the evidence."""
    from urllib.parse import urlencode

    from trodden.cli.remote import Remote
    from trodden.imports.cells import read_attempts

    query = {"task": task, "learner": learner, "user": user, "done": done, "avoid": avoid, "job": job}
    query["attempts"] = None if attempts is None else str(attempts)
    try:
        query["tried"] = json.dumps(read_attempts(tried)) if tried else None
    except ValueError as cause:
        raise Failure(f"--tried: {cause}.") from None
    for pair in context or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise Failure(f"--context takes NAME=VALUE, not {pair!r}.")
        query[f"context.{name}"] = value
    given = {name: value for name, value in query.items() if value is not None}
    asked = urlencode(given, True, errors="surrogateescape")
    if text is None:
        answer = Remote(url).call("GET", f"/v1/recommend?{asked}")
    else:
        body = _with_text(asked, sys.stdin.read() if text == "-" else text)
        answer = Remote(url).call("POST", "/v1/recommend", body, task)
    print(json.dumps(answer, ensure_ascii=False, indent=2) if as_json else _described(answer))


def _with_text(query: str, text: str) -> bytes:
    """As a body, since a text may be too long for a URL, and URLs are logged."""
    from trodden.domain.errors import Problem
    from trodden.http.query import ask_of_query

    try:
        return ask_of_query(query.encode(), text=text).model_dump_json(exclude_none=True).encode()
    except Problem as problem:
        raise Failure(problem.detail) from None


def _chance(success: dict[str, float]) -> str:
    return f"{success['mean']:.0%} ({success['low']:.0%} to {success['high']:.0%})"


def _described(answer: dict[str, Any]) -> str:
    # An older server gives no plan.
    later = answer.get("plan", [])[1:]
    rows = [
        ("success", _chance(answer["success"])),
        ("K", f"{answer['k']:.2f}, {answer['band']}"),
        ("drawn", f"with chance {answer['probability']:.2g}, by {answer['learner']}"),
        ("why", answer["why"]),
        *(("then", path_text(path)) for path in later),
        *([("job", _chance(answer["job_success"]))] if later else []),
        *(("fallback", f"{path_text(f['path'])}, {_chance(f['success'])}") for f in answer["fallbacks"]),
        *(("warning", warning) for warning in answer["warnings"]),
        ("decision", answer["decision_id"]),
    ]
    return "\n".join([path_text(answer["path"]), *(f"  {label:9} {text}" for label, text in rows)])


def export(
    task: Annotated[str | None, typer.Option(help="Only this task.")] = None,
    format: Annotated[
        Literal["jsonl", "csv"], typer.Option(help="CSV is for spreadsheets, and holds outcomes only.")
    ] = "jsonl",
    config: Annotated[
        bool, typer.Option("--config", help="Only settings and blocks, as YAML that `apply` reads.")
    ] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Write outcomes, settings, locks and blocks to standard output, in a form that `import` reads."""
    from trodden.cli.remote import Remote

    if config and format == "csv":
        raise Failure("--config writes YAML. Leave --format out.")
    chunks = Remote(url).stream(
        "/v1/config" if config else "/v1/export", {} if task is None else {"task": task}
    )
    if format == "csv":
        from trodden.imports.csv_export import records_in, write_csv

        write_csv(records_in(chunks), sys.stdout.buffer)
    else:
        sys.stdout.buffer.writelines(chunks)
