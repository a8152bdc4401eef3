"""python -m benchmarks.advice: success in the outage world, over the last third of the runs."""

import argparse
import random
from statistics import mean

import numpy as np

from benchmarks.advice import outage
from benchmarks.advice.follower import Follower

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=900)
parser.add_argument("--seeds", type=int, default=8)
parser.add_argument("--first-seed", type=int, default=100)
options = parser.parse_args()

rates = []
for seed in range(options.first_seed, options.first_seed + options.seeds):
    follower, world, results = Follower(outage.TOOLS, seed), np.random.default_rng(seed), []
    for _ in range(options.runs):
        steps, success = outage.play(follower.choose, world)
        follower.report(steps, success)
        results.append(success)
    rates.append(mean(results[-options.runs // 3 :]))
print(f"advice: {mean(rates):.0%} (from {min(rates):.0%} to {max(rates):.0%})")

dice, world = random.Random(0), np.random.default_rng(0)
peers: dict[str, outage.Agent] = {
    "random": lambda _: dice.choice([*outage.TOOLS, None]),
    "every remedy in turn": outage.by_last_step,
    "expert": outage.expert,
}
for name, agent in peers.items():
    print(f"{name}: {mean(outage.play(agent, world)[1] for _ in range(4000)):.0%}")
