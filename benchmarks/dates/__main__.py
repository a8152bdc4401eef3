"""python -m benchmarks.dates [--dates 400] [--seeds 5]"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import mean, stdev

from trodden_client import Trodden

from benchmarks.dates import arms
from benchmarks.dates.invoices import invoices
from tests.support.servers import Server


def _with_error(values: list[float], digits: int) -> str:
    return f"{mean(values):.{digits}f} ± {stdev(values) / len(values) ** 0.5:.{digits}f}"


def _cells(streams: list[list[arms.Reading]]) -> str:
    right = [100 * mean(each.right for each in readings) for readings in streams]
    calls = [mean(each.calls for each in readings) for readings in streams]
    return f"{_with_error(right, 1)} | {_with_error(calls, 2)}"


def report(dates: int, seeds: int) -> Iterator[str]:
    yield "| arm | right, % | calls for each date | right in the last half | calls in the last half |"
    yield "| --- | --- | --- | --- | --- |"
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"sqlite:///{folder}/trodden.db") as server,
        Trodden(server.url, timeout=60) as trodden,
    ):
        for name, arm in {
            "sensible order": partial(arms.in_order, order=arms.SENSIBLE_ORDER),
            "best order in hindsight": arms.in_best_order,
            "follow": partial(arms.by_following, trodden=trodden),
            "follow, told the sender": partial(arms.by_following, trodden=trodden, tell_sender=True),
            "follow, the check a step": partial(arms.by_following, trodden=trodden, check_apart=True),
        }.items():
            streams = [arm(invoices(dates, seed)) for seed in range(seeds)]
            yield f"| {name} | {_cells(streams)} | {_cells([each[dates // 2 :] for each in streams])} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dates")
    parser.add_argument("--dates", type=int, default=400, help="in each stream")
    parser.add_argument("--seeds", type=int, default=5, help="how many streams")
    options = parser.parse_args()
    if min(options.dates, options.seeds) < 2:
        parser.error("--dates and --seeds should be at least 2")
    for line in report(options.dates, options.seeds):
        print(line, flush=True)
