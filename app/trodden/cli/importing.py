"""`trodden import`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure, counted

if TYPE_CHECKING:
    from trodden.transfer.staging import Staging


def import_file(
    file: Annotated[Path, typer.Argument(help="JSON Lines; - reads standard input.", allow_dash=True)],
    task: Annotated[str | None, typer.Option(help="Put every run in this task.")] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Store the good rows even if some are bad.")
    ] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Load past runs. The whole file is checked first, and importing it again adds only what is new."""
    import tempfile

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from trodden.cli.remote import Refused, Remote
    from trodden.transfer.json_lines import read_json_lines
    from trodden.transfer.staging import Staging
    from trodden.transfer.upload import Stopped, Upload

    remote, console = Remote(url), Console(stderr=True)
    with tempfile.TemporaryFile() as spool:
        staging = Staging(spool, task)
        try:
            with (
                sys.stdin.buffer if str(file) == "-" else file.open("rb") as source,
                console.status("Checking"),
            ):
                for row in read_json_lines(source):
                    staging.add(row)
        except (OSError, UnicodeError) as error:
            raise Failure(f"cannot read {file}: {getattr(error, 'strerror', None) or error}.") from None
        if staging.bad and not skip_bad:
            _list_bad_rows(file, staging)
            raise Failure(
                f"{counted(staging.bad, 'bad row')}, so nothing was stored. Mend them, or give --skip-bad."
            )
        upload = Upload(remote, staging, skip_bad)
        try:
            with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as progress:
                bar = progress.add_task("Importing", total=staging.outcomes)
                upload.run(lambda rows: progress.advance(bar, rows))
        except (Refused, Stopped) as error:
            stored = f"Stored before it: {counted(upload.accepted, 'outcome')}, which will not be repeated."
            raise Failure(f"{error} {stored}" if upload.accepted else str(error)) from None
    _list_bad_rows(file, staging)
    skipped = f", {counted(staging.bad, 'bad row')} skipped" if staging.bad else ""
    tasks = counted(len(staging.tasks), "task")
    new = counted(upload.accepted, "new outcome")
    print(f"{new} in {tasks}; {upload.duplicates:,} already stored{skipped}.")


def _list_bad_rows(file: Path, staging: "Staging") -> None:
    for place, cause in staging.bad_rows:
        print(f"{file}, {place}: {cause}", file=sys.stderr)
    if unlisted := staging.bad - len(staging.bad_rows):
        print(f"… and {unlisted:,} more", file=sys.stderr)
