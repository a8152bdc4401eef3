"""Not a test: `python -m tests.production.propagation` measures how soon another replica shows a change."""

import random
import statistics
import time
from contextlib import ExitStack

from tests.production.fleet import ADMIN_KEY, bearer, redis_state
from tests.support import servers
from tests.support.api import A, Api, B, ok, runs

ROUNDS = 30


def changes(here, there, turn):
    """Makes each change in turn, and yields a check for it at the other replica."""
    here.report(runs(A, 1))
    yield lambda: there.get("/v1/tasks/t")["outcomes"] == turn + 1
    here.lock(A, reason=str(turn))
    yield lambda: (there.get("/v1/tasks/t")["lock"] or {}).get("reason") == str(turn)
    ok(here.http.put("/v1/blocks/ocr", json={"reason": str(turn)}))
    yield lambda: [block["reason"] for block in there.items("/v1/blocks")] == [str(turn)]
    key = ok(here.http.post("/v1/keys", json={"role": "viewer"}))
    ok(there.http.get("/v1/blocks", headers=bearer(key["key"])))
    ok(here.http.delete(f"/v1/keys/{key['id']}"))
    yield lambda: there.http.get("/v1/blocks", headers=bearer(key["key"])).status_code == 401


def measure(database, *flags):
    with ExitStack() as stack:
        pair = [servers.Server(database, *flags, TRODDEN_ADMIN_KEY=ADMIN_KEY) for _ in range(2)]
        here, there = (Api(stack.enter_context(server).http) for server in pair)
        for api in (here, there):
            api.http.headers.update(bearer(ADMIN_KEY))
            api.put_task(paths=[A, B])
            servers.wait_for(lambda api=api: redis_state(api) != "away")
        rng, delays = random.Random(0), []
        for turn in range(ROUNDS):
            for arrived in changes(here, there, turn):
                began = time.perf_counter()
                while not arrived():
                    time.sleep(0.002)
                delays.append(1000 * (time.perf_counter() - began))
                # Or each change would come just after the poll that showed the last.
                time.sleep(rng.uniform(0, 0.25))
    p95 = statistics.quantiles(delays, n=20)[-1]
    return f"median {statistics.median(delays):.0f} ms, p95 {p95:.0f} ms, longest {max(delays):.0f} ms"


if __name__ == "__main__":
    with servers.Postgres() as postgres, servers.Redis() as redis:
        redis.start()
        print("with Redis:", measure(postgres.new_database(), "--redis", redis.url))
        print("polling:   ", measure(postgres.new_database()))
