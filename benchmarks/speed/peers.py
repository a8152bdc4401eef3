"""What Trodden is measured beside, each behind FastAPI: `python -m benchmarks.speed.peers PORT DATABASE`."""

import random
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from vowpalwabbit import Workspace

from benchmarks.speed.workload import SHAPES, Json, Workload

HISTORY = 2000


class VowpalWabbit:
    def __init__(self, workload: Workload) -> None:
        self._paths = workload.paths
        self._actions = [f"|a {' '.join(path)}" for path in workload.paths]
        self._model = Workspace("--cb_explore_adf --squarecb -q sa --quiet")
        for outcome in workload.history("", HISTORY):
            actions, taken = list(self._actions), self._paths.index(outcome["path"])
            actions[taken] = f"0:{-int(outcome['success'])}:{1 / len(actions)} {actions[taken]}"
            self._model.learn([self._shared(outcome["context"]), *actions])

    @staticmethod
    def _shared(context: Json) -> str:
        return (
            f"shared |s format={context['format']} pages:{context['pages'] / 500} urgent={context['urgent']}"
        )

    def recommend(self, context: Json) -> Json:
        chances = self._model.predict([self._shared(context), *self._actions])
        (position,) = random.choices(range(len(chances)), chances)
        return {"path": self._paths[position], "probability": chances[position]}


class Outcome(BaseModel):
    task: str
    id: str
    path: list[str]
    success: bool
    failed_step: int | None = None
    context: Json = {}


def create_app(database: str) -> FastAPI:
    models = {f"paths-{paths}": VowpalWabbit(Workload(paths)) for paths in SHAPES}

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with asyncpg.create_pool(database, min_size=16, max_size=16) as app.state.pool:
            await app.state.pool.execute(
                "CREATE TABLE outcomes (task text, id text, body jsonb, UNIQUE (task, id))"
            )
            yield

    app = FastAPI(lifespan=lifespan)

    @app.get("/bare")
    async def bare() -> Json:
        return {"path": ["fetch", "parse"]}

    @app.get("/v1/recommend")
    async def recommend(request: Request) -> Response:
        query = request.query_params
        answer = models[query["task"]].recommend(orjson.loads(query["context"]))
        return Response(orjson.dumps(answer), media_type="application/json")

    @app.post("/v1/outcomes")
    async def report(outcome: Outcome) -> Json:
        insert = "INSERT INTO outcomes VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        await app.state.pool.execute(insert, outcome.task, outcome.id, outcome.model_dump_json())
        return {"accepted": 1}

    return app


if __name__ == "__main__":
    uvicorn.run(create_app(sys.argv[2]), port=int(sys.argv[1]), access_log=False, log_level="warning")
