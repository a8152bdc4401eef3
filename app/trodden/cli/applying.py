"""`trodden apply`."""

import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure, counted

BAD_FILE = 2


def apply(
    file: Annotated[str, typer.Argument(help="YAML or JSON, as `export --config` writes it; - reads stdin.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and show, and change nothing.")] = False,
    reason: Annotated[str | None, typer.Option(help="For the audit list, such as a commit's id.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Make the named tasks match a file, all or nothing, and show the difference. A bad file exits with 2."""
    from trodden.cli.remote import Remote, ServerRefusal
    from trodden.domain.limits import CONFIG_BYTES

    source = "standard input" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as opened:
            content = opened.read(CONFIG_BYTES + 1)
    except OSError as error:
        raise Failure(f"{source}: it cannot be read: {error.strerror}", BAD_FILE) from None
    query = urlencode({"dry_run": dry_run} | ({"reason": reason} if reason else {}), errors="replace")
    try:
        done = Remote(url).call("POST", f"/v1/config?{query}", content)
    except ServerRefusal as refusal:
        if not str(refusal).startswith("file: "):
            raise
        raise Failure(source + str(refusal).removeprefix("file"), BAD_FILE) from None
    if not done["difference"]:
        print("Everything matches the file.")
        return
    counts = [
        (len(done["created"]), "new task"),
        (len(done["changed"]), "changed task"),
        (done["blocks"], "block"),
    ]
    told = ", ".join(counted(*count) for count in counts if count[0])
    print(f"{done['difference']}\n{'A dry run, so not applied' if dry_run else 'Applied'}: {told}.")
