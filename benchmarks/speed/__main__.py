"""python -m benchmarks.speed [PART …]. It needs Postgres and wrk."""

import argparse
import shutil

from benchmarks.speed import contests, scale
from tests.support.servers import TRODDEN, Postgres, postgres_binaries
from trodden_learners.warm_up import warm_up

PARTS = (*contests.PARTS, "bulk", "import", "history", "tasks", "evaluation")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default, all")
parser.add_argument("--seconds", type=int, default=4, help="the length of one turn")
parser.add_argument("--rounds", type=int, default=3, help="turns for each contestant; the median counts")
parser.add_argument("--outcomes", type=int, default=1_000_000, help="the size of the largest history")
parser.add_argument("--trodden", metavar="COMMAND", help="another version's command, for `bulk` to measure")
options = parser.parse_args()
parts = options.parts or PARTS
if unknown := set(parts) - set(PARTS):
    parser.error(f"unknown part: {', '.join(sorted(unknown))}")
if not (shutil.which("wrk") and postgres_binaries()):
    parser.error("install wrk and Postgres first")

# What is measured is an install that has served before.
warm_up()
with Postgres() as postgres:
    if set(parts) & set(contests.PARTS):
        contests.run(postgres, options.seconds, options.rounds, parts)
    if "bulk" in parts:
        scale.bulk_arrays(postgres, options.outcomes // 10, [options.trodden] if options.trodden else TRODDEN)
    if "import" in parts:
        scale.bulk_import(postgres, options.outcomes // 10)
    if "history" in parts:
        scale.one_long_history(postgres, options.outcomes, options.seconds)
    if "tasks" in parts:
        scale.many_tasks(postgres, options.outcomes, options.outcomes // 1000)
    if "evaluation" in parts:
        scale.during_an_evaluation(postgres, options.outcomes // 10, options.seconds)
