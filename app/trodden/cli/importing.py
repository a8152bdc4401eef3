"""`trodden import`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure, counted, path_text
from trodden.imports.options import DateOrder, Decimal, Findings, Format, Options, Source

if TYPE_CHECKING:
    from trodden.cli.remote import Remote
    from trodden.cli.upload import Upload
    from trodden.imports.staging import Staging

RUNS_SHOWN = 3


def _table(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Tables")


def _rule(help: str) -> Any:
    return typer.Option(help=f"{help} Repeatable.", metavar="ACTIVITY", rich_help_panel="Event logs")


def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            help="Runs, an event log or traces: CSV, TSV, JSON or JSON Lines, or gzip. - is standard input.",
            allow_dash=True,
        ),
    ],
    task: Annotated[str | None, typer.Option(help="Put every run in this task.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file and show how it is read. Needs no server.")
    ] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Store the good rows even if some are bad.")
    ] = False,
    format: Annotated[Format | None, typer.Option(help="By default, told from the content.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Where it is not UTF or Windows-1252.")] = None,
    column: Annotated[
        list[str] | None, _table("Take a field from a column. Repeatable.", "FIELD=HEADER")
    ] = None,
    context: Annotated[list[str] | None, _table("Put a column in the context. Repeatable.", "HEADER")] = None,
    path_separator: Annotated[str | None, _table("What stands between steps, if not '>'.")] = None,
    date_order: Annotated[DateOrder | None, _table("How to read 01/02/2026.")] = None,
    timezone: Annotated[str | None, _table("For times that name none. By default, UTC.", "ZONE")] = None,
    decimal: Annotated[Decimal | None, _table("The decimal mark, which settles 1,234.")] = None,
    success_if_has: Annotated[list[str] | None, _rule("A case succeeded if it has this.")] = None,
    success_if_ends: Annotated[list[str] | None, _rule("A case succeeded if it ends with this.")] = None,
    success_if_lacks: Annotated[list[str] | None, _rule("A case failed if it has this.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Load past runs. The whole file is checked first, and importing it again adds only what is new."""
    import tempfile

    from trodden.cli.remote import Remote
    from trodden.imports.staging import Staging

    options = Options(
        task=task,
        format=format,
        encoding=encoding,
        columns=column or (),
        context=context or (),
        path_separator=path_separator,
        date_order=date_order,
        timezone=timezone,
        decimal=decimal,
        success_if_has=success_if_has or (),
        success_if_ends=success_if_ends or (),
        success_if_lacks=success_if_lacks or (),
    )
    remote = None if dry_run else Remote(url)
    with tempfile.TemporaryFile() as spool:
        staging = Staging(spool, task)
        findings = _check(file, options, staging)
        for note in findings.notes:
            print(f"{file}: {note}", file=sys.stderr)
        if remote is None:
            _preview(findings, staging)
        if staging.bad and not skip_bad:
            _list_bad_rows(file, staging)
            so = "so nothing would be stored" if dry_run else "so nothing was stored"
            raise Failure(f"{counted(staging.bad, 'bad row')}, {so}. Mend them, or give --skip-bad.")
        upload = None if remote is None else _send(remote, staging, skip_bad, findings.source)
    _list_bad_rows(file, staging)
    skipped = f", {counted(staging.bad, 'bad row')} skipped" if staging.bad else ""
    tasks = counted(len(staging.tasks), "task")
    if upload is None:
        found = f"{counted(staging.outcomes, 'outcome')} in {tasks}, {staging.successes:,} successful"
        print(f"{found}{skipped}. This was a dry run, so nothing was stored.")
    else:
        grown = f"{counted(upload.grown, 'case')} brought up to date, " if upload.grown else ""
        old = f"{grown}{upload.duplicates:,} already stored"
        print(f"{counted(upload.accepted, 'new outcome')} in {tasks}; {old}{skipped}.")


def _check(file: Path, options: Options, staging: "Staging") -> Findings:
    import shutil
    import tempfile
    from contextlib import ExitStack

    from rich.console import Console

    from trodden.imports.files import read_file
    from trodden.imports.rows import Unreadable

    findings = Findings()
    try:
        with ExitStack() as stack, Console(stderr=True).status("Checking"):
            source = sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
            if not source.seekable() or source.tell():
                pipe, source = source, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, source)
            for row in read_file(source, options, findings):
                staging.add(row)
    except OSError as error:
        raise Failure(f"cannot read {file}: {error.strerror or error}.") from None
    except Unreadable as cause:
        raise Failure(f"cannot read {file}: {cause}") from None
    return findings


def _preview(findings: Findings, staging: "Staging") -> None:
    import orjson

    print(f"Read as {findings.kind}.")
    for field, header in findings.columns.items():
        print(f"  {field} from the column {header!r}")
    for place, line in next(staging.batches(), [])[:RUNS_SHOWN]:
        outcome = orjson.loads(line)
        path = path_text(outcome.pop("path")) if "path" in outcome else "(as decided)"
        rest = {key: value for key, value in outcome.items() if key not in ("id", "steps") and value != {}}
        print(f"{place}: {path}\n  {orjson.dumps(rest).decode()}")


def _send(remote: "Remote", staging: "Staging", skip_bad: bool, source: Source) -> "Upload":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from trodden.cli.remote import Refused
    from trodden.cli.upload import Stopped, Upload

    upload, columns = (
        Upload(remote, staging, skip_bad, source),
        (*Progress.get_default_columns(), MofNCompleteColumn()),
    )
    try:
        with Progress(*columns, console=Console(stderr=True), disable=not staging.outcomes) as progress:
            bar = progress.add_task("Importing", total=staging.outcomes)
            upload.run(lambda rows: progress.advance(bar, rows))
    except (Refused, Stopped) as error:
        written = upload.accepted + upload.grown
        stored = f"Stored before it: {counted(written, 'outcome')}, which will not be repeated."
        raise Failure(f"{error} {stored}" if written else str(error)) from None
    return upload


def _list_bad_rows(file: Path, staging: "Staging") -> None:
    for place, cause in staging.bad_rows:
        print(f"{file}, {place}: {cause}", file=sys.stderr)
    if unlisted := staging.bad - len(staging.bad_rows):
        print(f"… and {unlisted:,} more", file=sys.stderr)
