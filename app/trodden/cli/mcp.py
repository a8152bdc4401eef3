"""`trodden mcp`."""

from importlib.util import find_spec

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure


def mcp(url: Url = DEFAULT_URL) -> None:
    """Let an agent ask for paths and report outcomes, as an MCP server on standard input and output."""
    if find_spec("mcp") is None or find_spec("mcp.server.mcpserver") is None:
        raise Failure("this needs version 2 of the MCP SDK. In a clone of Trodden: pip install '.[mcp]'")

    from trodden.cli.remote import address_of, key_header
    from trodden.mcp.api import Api
    from trodden.mcp.server import build_server

    build_server(Api(address_of(url), key_header())).run("stdio")
