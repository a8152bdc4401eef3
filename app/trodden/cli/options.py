"""Options that several commands take."""

from typing import Annotated

import typer

DEFAULT_PORT = 8470
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

Url = Annotated[str, typer.Option(envvar="TRODDEN_URL", help="The server. Its key comes from TRODDEN_KEY.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="TRODDEN_DATABASE_URL",
        help="sqlite:///FILE or postgresql://…  By default, a file in your data folder.",
    ),
]
