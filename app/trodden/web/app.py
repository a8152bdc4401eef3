"""Puts a worker together."""

import gc
import multiprocessing
import os
import signal
import threading
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from starlette.responses import Response
from starlette.types import ASGIApp

from trodden.access import routes as access
from trodden.access.roles import READERS, guarded_router
from trodden.config import Config
from trodden.dashboard import routes as dashboard
from trodden.evaluation import routes as evaluation
from trodden.kit import limits
from trodden.kit.bodies import json_response
from trodden.links import routes as links
from trodden.ops import routes as ops
from trodden.ops.logs import start_logging
from trodden.ops.upkeep import Chore, upkeep
from trodden.outcomes import routes as outcomes
from trodden.plans import routes as plans
from trodden.recommend import routes as recommend
from trodden.runs import routes as runs
from trodden.service import Service
from trodden.steering import routes as steering
from trodden.tasks import routes as tasks
from trodden.traces import routes as traces
from trodden.transfer import routes as transfer
from trodden.web.description import describe
from trodden.web.errors import answer_errors_as_problems
from trodden.web.express import Express
from trodden.web.gate import Gate

# Routes are tried in order, so the busiest come first.
ROUTERS = [
    recommend.router,
    outcomes.router,
    tasks.router,
    steering.router,
    transfer.router,
    traces.router,
    runs.router,
    plans.router,
    links.router,
    evaluation.router,
    access.router,
    ops.router,
    *dashboard.ROUTERS,
]
# The upkeep of features beyond the core.
CHORES: list[Chore] = [*traces.CHORES, *runs.CHORES, *links.CHORES]


def create_api(service: Service) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet, so they are off.
    api = FastAPI(
        title="Trodden",
        version=version("trodden"),
        summary="Learns which sequence of tools works.",
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=limits.BODY_BYTES,
        lifespan=lambda _: upkeep(service, CHORES),
        # A shell that points OpenTelemetry at Trodden must not have Trodden trace itself into a loop.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    answer_errors_as_problems(api)
    own, description = guarded_router("operations", prefix=""), cache(lambda: describe(api))

    @own.get("/openapi.json", include_in_schema=False, openapi_extra=READERS)
    async def openapi() -> Response:
        return json_response(description())

    for router in (*ROUTERS, own):
        # One flat list is matched much faster than included routers are.
        api.router.routes.extend(router.routes)
    return api


def create_app(config: Config) -> Gate:
    service = Service(config)
    busiest = [recommend.recommend_by_query, recommend.recommend_by_body, outcomes.report_outcomes]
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
    return app


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker whose supervisor was killed would otherwise keep the port for ever."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
