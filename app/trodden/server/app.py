"""Puts a worker together."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from starlette.responses import Response
from starlette.types import ASGIApp

from trodden.api import (
    alerts,
    configuring,
    evaluation,
    gain,
    keys,
    links,
    operations,
    outcomes,
    plans,
    recommend,
    runs,
    steering,
    tasks,
    traces,
    transfer,
    users,
)
from trodden.api import next as next_step
from trodden.api.description import describe
from trodden.config import Config
from trodden.dashboard import routes as dashboard
from trodden.domain import limits
from trodden.http.bodies import json_response
from trodden.http.errors import answer_errors_as_problems
from trodden.http.roles import READERS, SCOPED, guarded_router
from trodden.server.background import BackgroundJobs
from trodden.server.express import Express
from trodden.server.gate import Gate
from trodden.server.logs import start_logging
from trodden.server.service import Service

# Routes are tried in order, so the busiest come first.
ROUTERS = [
    recommend.router,
    next_step.router,
    outcomes.router,
    tasks.router,
    steering.router,
    transfer.router,
    configuring.router,
    traces.router,
    runs.router,
    plans.router,
    links.router,
    evaluation.router,
    gain.router,
    alerts.router,
    keys.router,
    users.router,
    operations.router,
    *dashboard.ROUTERS,
]


def create_api(service: Service) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet, so they are off.
    api = FastAPI(
        title="Trodden",
        version=version("trodden"),
        summary="Learns which sequence of tools works.",
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=limits.BODY_BYTES,
        lifespan=lambda _: BackgroundJobs(service).running(),
        # A shell that points OpenTelemetry at Trodden must not have Trodden trace itself into a loop.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    answer_errors_as_problems(api)
    own, description = guarded_router("operations", prefix=""), cache(lambda: describe(api))

    @own.get("/openapi.json", include_in_schema=False, openapi_extra=READERS | SCOPED)
    async def openapi() -> Response:
        return json_response(description())

    for router in (*ROUTERS, own):
        # One flat list is matched much faster than included routers are.
        api.router.routes.extend(router.routes)
    return api


def create_app(config: Config) -> Gate:
    service = Service(config)
    busiest = [
        recommend.recommend_by_query,
        recommend.recommend_by_body,
        outcomes.report_outcomes,
        next_step.advise_next_step,
    ]
    return Gate(Express(create_api(service), busiest), service)


def create_worker() -> ASGIApp:
    """For each process of `trodden serve`, which hands its flags on in the environment."""
    start_logging()
    if (parent := multiprocessing.parent_process()) is not None:
        threading.Thread(target=_stop_after, args=[parent], daemon=True).start()
    app = create_app(Config())
    # Nearly all garbage here is freed by reference counts. Collections that walk every task only add pauses.
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)
    # A busy thread keeps the interpreter this long each time that another wants it, and a write wants it
    # dozens of times. The default is 5 ms.
    sys.setswitchinterval(0.0001)
    return app


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker whose supervisor was killed would otherwise keep the port for ever."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
