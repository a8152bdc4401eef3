"""`trodden import`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.imports.options import DateOrder, DecimalMark, FileFormat, Options


def _table(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Tables")


def _rule(help: str) -> Any:
    return typer.Option(help=f"{help} Repeatable.", metavar="ACTIVITY", rich_help_panel="Event logs")


def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            help="Runs, an event log or traces: CSV, TSV, JSON, JSON Lines or XES, or gzip. - reads stdin.",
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
    format: Annotated[FileFormat | None, typer.Option(help="By default, told from the content.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Where it is not UTF or Windows-1252.")] = None,
    column: Annotated[
        list[str] | None, _table("Take a field from a column. Repeatable.", "FIELD=HEADER")
    ] = None,
    context: Annotated[list[str] | None, _table("Put a column in the context. Repeatable.", "HEADER")] = None,
    path_separator: Annotated[str | None, _table("What stands between steps, if not '>'.")] = None,
    status: Annotated[
        list[str] | None,
        _table(
            "A status means success, failure, cancelled, skipped or unfinished. Repeatable.", "WORD=MEANING"
        ),
    ] = None,
    time_format: Annotated[str | None, _table("For unusual times, as in %d-%m-%Y:%H.%M.", "CODES")] = None,
    date_order: Annotated[DateOrder | None, _table("How to read 01/02/2026.")] = None,
    timezone: Annotated[str | None, _table("For times that name none. By default, UTC.", "ZONE")] = None,
    decimal: Annotated[DecimalMark | None, _table("The decimal mark, which settles 1,234.")] = None,
    success_if_has: Annotated[list[str] | None, _rule("A case succeeded if it has this.")] = None,
    success_if_ends: Annotated[list[str] | None, _rule("A case succeeded if it ends with this.")] = None,
    success_if_lacks: Annotated[list[str] | None, _rule("A case failed if it has this.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Load past runs. The whole file is checked first, and importing it again adds only what is new."""
    from trodden.cli.import_job import run_import
    from trodden.cli.serving import read_config

    options = Options(
        task=task,
        format=format,
        encoding=encoding,
        columns=column or (),
        context=context or (),
        path_separator=path_separator,
        statuses=status or (),
        time_format=time_format,
        date_order=date_order,
        timezone=timezone,
        decimal=decimal,
        success_if_has=success_if_has or (),
        success_if_ends=success_if_ends or (),
        success_if_lacks=success_if_lacks or (),
        prices=read_config().prices,
    )
    run_import(file, options, None if dry_run else url, skip_bad)
