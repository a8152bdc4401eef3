"""`trodden mcp`."""

import os
from importlib.util import find_spec

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure


def mcp(url: Url = DEFAULT_URL) -> None:
    """Let an agent ask for paths and report outcomes, as an MCP server on standard input and output."""
    if find_spec("mcp") is None or find_spec("mcp.server.mcpserver") is None:
        raise Failure("this needs version 2 of the MCP SDK. In a clone of Trodden: pip install '.[mcp]'")

    from httpx import InvalidURL

    from trodden.mcp.api import Api
    from trodden.mcp.server import build_server

    try:
        api = Api(url, os.environ.get("TRODDEN_KEY", "").strip())
    except InvalidURL:
        raise Failure("--url cannot be read. Give http://HOST:PORT.") from None
    except ValueError as error:
        raise Failure(str(error)) from None
    build_server(api).run("stdio")
