"""`trodden keys`. These work on the database itself, so the first key needs no other."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trodden.cli.options import DatabaseUrl
from trodden.cli.output import Failure
from trodden.cli.serving import open_database, read_config

if TYPE_CHECKING:
    from trodden.storage.database import Database

app = typer.Typer(no_args_is_help=True, help="Create, list and revoke keys.")


@contextmanager
def _opened(url: str | None) -> Iterator["Database"]:
    from trodden.domain.errors import Problem

    database = open_database(read_config(url))
    try:
        yield database
    except Problem as problem:
        raise Failure(problem.detail) from None
    finally:
        database.close()


def _actor() -> str:
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        return "command line"


@app.command()
def create(
    role: Annotated[Literal["admin", "orchestrator", "viewer"], typer.Option()],
    name: Annotated[str | None, typer.Option(help="Who or what holds it, for the audit list.")] = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERNS",
            help="The tasks that it covers, such as 'billing.*'; by default, all. Repeat it, or use commas.",
        ),
    ] = None,
    database: DatabaseUrl = None,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from trodden.access.keys import KeyRequest
    from trodden.domain.errors import Problem
    from trodden.domain.scope import TaskScope
    from trodden.domain.validation import validate
    from trodden.storage.keys import create_key

    patterns = tasks and [pattern.strip() for given in tasks for pattern in given.split(",")]
    try:
        wanted = validate({"role": role, "name": name, "tasks": patterns}, KeyRequest)
    except Problem as problem:
        raise Failure(f"--{problem.detail}.") from None
    with _opened(database) as opened:
        print(opened.write_now(create_key, role, wanted.name, TaskScope.of(wanted.tasks), _actor())["key"])


@app.command("list")
def list_keys(database: DatabaseUrl = None) -> None:
    """Show each key's id, role, state, name and tasks. The keys themselves are not stored."""
    from trodden.domain.scope import EVERY_TASK
    from trodden.storage.keys import all_keys, show_key

    with _opened(database) as opened:
        for key in map(show_key, opened.read_now(all_keys, EVERY_TASK)):
            state = "revoked" if key["revoked_at"] else "active"
            columns = [key["id"], f"{key['role']:12}", f"{state:7}", key["created_at"][:10], key["name"]]
            print("  ".join(filter(None, [*columns, key["tasks"] and f"({', '.join(key['tasks'])})"])))


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `trodden keys list`.")],
    database: DatabaseUrl = None,
) -> None:
    """End a key. Every worker refuses it within a second."""
    from trodden.domain.scope import EVERY_TASK
    from trodden.storage.keys import revoke_key

    with _opened(database) as opened:
        opened.write_now(revoke_key, key_id.encode(errors="replace").decode(), _actor(), EVERY_TASK)
