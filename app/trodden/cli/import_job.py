"""What `trodden import` does: check a file, then show or send it."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import orjson
from rich.console import Console

from trodden.cli.output import Failure, counted, path_text
from trodden.cli.remote import Remote, task_url
from trodden.cli.upload import Upload
from trodden.domain import limits
from trodden.imports.files import read_file
from trodden.imports.near_names import near_names
from trodden.imports.options import FileReport, Options
from trodden.imports.rows import Unreadable
from trodden.imports.staging import Staging
from trodden.imports.statuses import MEND

RUNS_SHOWN, TASKS_SOUGHT = 3, 5


def run_import(file: Path, options: Options, url: str | None, skip_bad: bool) -> None:
    """Without a `url`, it is a dry run."""
    remote = None if url is None else Remote(url)
    with tempfile.TemporaryFile() as spool:
        staging = Staging(spool, options.task)
        report = _check(file, options, staging)
        for note in (*report.notes, *_near_names(staging, None if staging.bad and not skip_bad else remote)):
            print(f"{file}: {note}", file=sys.stderr)
        if remote is None:
            _preview(report, staging)
        if staging.bad and not skip_bad:
            _list_bad_rows(file, staging)
            so = "so nothing would be stored" if remote is None else "so nothing was stored"
            raise Failure(f"{counted(staging.bad, 'bad row')}, {so}. {_what_to_do(staging)}")
        if staging.bad and staging.outcomes and not staging.successes:
            print(f"{file}: No good row is a success, so only failures are learned from.", file=sys.stderr)
        upload = None if remote is None else Upload(remote, staging, skip_bad, report.source).run()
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


def _check(file: Path, options: Options, staging: Staging) -> FileReport:
    report = FileReport()
    try:
        with ExitStack() as stack, Console(stderr=True).status("Checking"):
            source = sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
            if not source.seekable() or source.tell():
                pipe, source = source, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, source)
            for row in read_file(source, options, report):
                staging.add(row)
    except OSError as error:
        raise Failure(f"cannot read {file}: {error.strerror or error}.") from None
    except Unreadable as cause:
        raise Failure(f"cannot read {file}: {cause}") from None
    return report


def _near_names(staging: Staging, remote: Remote | None) -> list[str]:
    stored, cursor = [], ""
    # The list may be long, and only a new name needs it.
    if remote and (
        len(staging.tasks) > TASKS_SOUGHT or not all(remote.find(task_url(it)) for it in staging.tasks)
    ):
        while cursor is not None:
            page = remote.call("GET", f"/v1/tasks?limit={limits.PAGE}&cursor={cursor}")
            stored += [task["name"] for task in page["items"]]
            cursor = page["next"]
    return near_names("task", staging.tasks, stored) + near_names("step", staging.steps)


def _what_to_do(staging: Staging) -> str:
    """Skipping rows by their verdicts would leave a false picture."""
    if any(MEND in row.cause for row in staging.bad_rows):
        return "Give --status for each such word."
    if not staging.successes:
        return "Mend them: the other rows hold no success." if staging.outcomes else "Mend them."
    return "Mend them, or give --skip-bad."


def _preview(report: FileReport, staging: Staging) -> None:
    print(f"Read as {report.kind}.")
    for field, header in report.columns.items():
        print(f"  {field} from the column {header!r}")
    for place, line in next(staging.batches(), [])[:RUNS_SHOWN]:
        outcome = orjson.loads(line)
        path = path_text(outcome.pop("path")) if "path" in outcome else "(as decided)"
        rest = {key: value for key, value in outcome.items() if key not in ("id", "steps") and value != {}}
        print(f"{place}: {path}\n  {orjson.dumps(rest).decode()}")


def _list_bad_rows(file: Path, staging: Staging) -> None:
    for place, cause in staging.bad_rows:
        print(f"{file}, {place}: {cause}", file=sys.stderr)
    if unlisted := staging.bad - len(staging.bad_rows):
        print(f"… and {unlisted:,} more", file=sys.stderr)
