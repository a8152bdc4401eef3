"""python -m benchmarks.coverage: a Markdown table of how often the intervals hold the truth."""

import argparse
from statistics import mean, median

from benchmarks.coverage.trials import LOGGERS, WORLDS, Case, covered, trial

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--logs", type=int, default=40, help="for each world and logger")
parser.add_argument("--runs", type=int, default=1500, help="in each log")
parser.add_argument("--first-seed", type=int, default=100)
options = parser.parse_args()


def cells(cases: list[Case]) -> str:
    judged = [case.verdict.best["value"] for case in cases if case.verdict.best]
    if not judged:
        return "0% | – | –"
    width = median(estimate.high - estimate.low for estimate in judged)
    return f"{len(judged) / len(cases):.0%} | {mean(covered(cases)):.0%} | {width:.2f}"


print("| log made by | world | paths: judged | covered | width | learners: judged | covered | width |")
print("| --- " * 8 + "|")
everything: list[Case] = []
for logger in LOGGERS:
    for world in WORLDS:
        seeds = range(options.first_seed, options.first_seed + options.logs)
        cases = [
            case for seed in seeds for case in trial(world, logger, options.runs, seed, ("ucb", "recency"))
        ]
        paths, learners = ([case for case in cases if case.policy == kind] for kind in ("path", "learner"))
        print(f"| {logger} | {world} | {cells(paths)} | {cells(learners)} |", flush=True)
        everything += cases
print()
for estimator in ("best", "ips", "snips", "dr"):
    held = covered(everything, estimator)
    print(f"{'value' if estimator == 'best' else estimator}: {mean(held):.1%} of {len(held):,} intervals")
