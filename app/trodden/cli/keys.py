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
    database: DatabaseUrl = None,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from trodden.domain.fields import check_name
    from trodden.storage.keys import create_key

    try:
        name = None if name is None else check_name(name)
    except ValueError as error:
        raise Failure(f"--name: {error}.") from None
    with _opened(database) as opened:
        print(opened.write_now(create_key, role, name, _actor())["key"])


@app.command("list")
def list_keys(database: DatabaseUrl = None) -> None:
    """Show each key's id, role, state and name. The keys themselves are not stored."""
    from trodden.storage.keys import all_keys, show_key

    with _opened(database) as opened:
        for key in map(show_key, opened.read_now(all_keys)):
            state = "revoked" if key["revoked_at"] else "active"
            columns = [key["id"], f"{key['role']:12}", f"{state:7}", key["created_at"][:10], key["name"]]
            print("  ".join(filter(None, columns)))


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `trodden keys list`.")],
    database: DatabaseUrl = None,
) -> None:
    """End a key. Every worker refuses it within a second."""
    from trodden.storage.keys import revoke_key

    with _opened(database) as opened:
        opened.write_now(revoke_key, key_id.encode(errors="replace").decode(), _actor())
