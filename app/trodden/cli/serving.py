"""`trodden serve`."""

import os
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.cli.options import DEFAULT_PORT, DatabaseUrl, Port
from trodden.cli.output import Failure

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from trodden.config import Config
    from trodden.storage.database import Database

DRAIN_SECONDS = 20
# Longer than the minute for which load balancers commonly keep an idle connection.
KEEP_ALIVE_SECONDS = 75


def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key first.")] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    workers: Annotated[int, typer.Option(min=1, max=256, help="More than one needs Postgres.")] = 1,
    database: DatabaseUrl = None,
    redis: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="TRODDEN_REDIS_URL", help="Lets workers hear of each other sooner."
        ),
    ] = None,
) -> None:
    """Run the service. It migrates its database first."""
    # The matrices are small, so more threads would only fight over the cores. Set before NumPy loads.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Workers are new processes, and read their configuration from the environment.
    flags = {"TRODDEN_DATABASE_URL": database, "TRODDEN_REDIS_URL": redis}
    os.environ.update({variable: value for variable, value in flags.items() if value})
    with ExitStack() as stack:
        # One inherited from another program would mix its figures, and an earlier run's, with ours.
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
        if workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="trodden-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        where = _check_setup(read_config(), host, workers)
        listener = stack.enter_context(_listen(host, port))
        _compile_ahead(stack)
        address = f"[{host}]" if ":" in host else host
        _run(
            listener, workers, f"Trodden is serving http://{address}:{listener.getsockname()[1]} from {where}"
        )


def read_config(database: str | None = None) -> "Config":
    from pydantic import ValidationError

    from trodden.config import Config

    try:
        return Config() if database is None else Config(database_url=database)
    except ValidationError as error:
        fault = error.errors()[0]
        name, *within = map(str, fault["loc"])
        raise Failure(": ".join([f"TRODDEN_{name.upper()}", *within, f"{fault['msg']}."])) from None


def open_database(config: "Config") -> "Database":
    from trodden.storage.database import Database
    from trodden.storage.engines import SetupError

    try:
        return Database(config.database_url)
    except SetupError as error:
        raise Failure(str(error)) from None


def _check_setup(config: "Config", host: str, workers: int) -> str:
    """Refuses, with a reason, before any worker starts. Returns the database's address."""
    from trodden.http.guard import MAKE_A_KEY, is_loopback
    from trodden.runtime.notifications import Notifications
    from trodden.storage.engines import SetupError, describe
    from trodden.storage.keys import has_keys
    from trodden.text.embedder import Embedder

    if workers > 1 and config.database_url.startswith("sqlite"):
        raise Failure("SQLite takes one worker. For --workers above 1, give --database postgresql://…")
    try:
        Notifications(config.redis_url, "")
        if config.embedder is not None:
            Embedder(config.embedder)
    except SetupError as error:
        raise Failure(str(error)) from None
    database = open_database(config)
    try:
        if not is_loopback(host) and config.admin_key is None and not database.read_now(has_keys):
            raise Failure(
                f"the database has no key, so only loopback can be served, not {host}. {MAKE_A_KEY}"
            )
    finally:
        database.close()
    return describe(database.url)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "unknown host"
        raise Failure(
            f"cannot listen on {host} port {port}: {cause}. Give another --port or --host."
        ) from None
    # asyncio turns Nagle's delay off only for sockets that name TCP as their protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())


def _compile_ahead(stack: ExitStack) -> None:
    """A fresh install fills the cache of kernels in a process of its own, so that no worker has to."""
    import subprocess
    from pathlib import Path

    import trodden_learners

    if not any(Path(trodden_learners.__file__).parent.glob("*/__pycache__/*.nbi")):
        command = [sys.executable, "-m", "trodden_learners.warm_up"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)


def start_worker() -> "ASGIApp":
    """A worker that replaces a dead one may find the database away. Its supervisor then tries again."""
    import logging

    from trodden.server.app import create_worker
    from trodden.storage.engines import SetupError

    try:
        return create_worker()
    except SetupError as error:
        logging.getLogger("trodden").error("%s", error)
        sys.exit(1)


def _run(listener: socket.socket, workers: int, greeting: str) -> None:
    import logging

    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from trodden.server.logs import start_logging

    start_logging()
    config = uvicorn.Config(
        "trodden.cli.serving:start_worker",
        factory=True,
        workers=workers,
        http="trodden.server.packets:OnePacketProtocol",
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=30,
    )
    logging.getLogger("trodden").info(greeting)
    if workers > 1:
        Multiprocess(config, sockets=[listener]).run()
        return
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has drained. That is a clean end, with status 0.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.run([listener])
    except KeyboardInterrupt:
        return
    if not server.started:
        sys.exit(1)
