"""The demo's server. It runs on a thread, so that no process can outlive the command."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trodden.cli.output import Failure


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Failure(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port, "
            "or --port 0 for a free one (with make: make demo ARGS='--port 0')."
        ) from None
    # Connections inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(listener: socket.socket, folder: Path) -> Iterator[str]:
    """Serves a new database in `folder`, and yields the URL."""
    import uvicorn

    from trodden.config import Config
    from trodden.server.app import create_app

    # Built from the defaults alone: the user's TRODDEN_* variables belong to their real server.
    config = Config.model_construct(database_url=f"sqlite:///{folder / 'demo.db'}")
    settings = uvicorn.Config(
        create_app(config), ws="none", lifespan="on", log_config=None, timeout_graceful_shutdown=2
    )
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=[[listener]], name="server")
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise Failure("the demo's server did not start. The error above says why.")
            time.sleep(0.01)
        yield url
    finally:
        server.should_exit = True
        thread.join()
