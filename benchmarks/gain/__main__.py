"""python -m benchmarks.gain: Markdown tables of the gain's coverage, and of `max_loss`."""

import argparse
from statistics import mean, median

from benchmarks.gain import losses, peeking

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", choices=["peeking", "max_loss"])
parser.add_argument("--seeds", type=int, default=200)
parser.add_argument("--first-seed", type=int, default=2000)
parser.add_argument("--jobs", type=int, default=3000)
options = parser.parse_args()
seeds = range(options.first_seed, options.first_seed + options.seeds)

if options.table == "peeking":
    print("| world | success | cost | a plain interval | taken as independent | last radius |")
    print("| --- " * 6 + "|")
    for name, world in peeking.WORLDS.items():
        *held, radii = zip(*(peeking.watch(world, options.jobs, seed) for seed in seeds), strict=True)
        shares = [f"{mean(column):.1%}" for column in held]
        shares[-1] = shares[-1] if world.users else "–"
        print(f"| {name} | {' | '.join(shares)} | {100 * median(radii):.1f} |", flush=True)
else:
    print("| paths | `max_loss` | kept | furthest behind, from job 100 | regret |")
    print("| --- " * 5 + "|")
    for name, rates in losses.WORLDS.items():
        for max_loss in (None, 0.05, 0.01):
            worst, later, regret = zip(
                *(losses.play(rates, max_loss, options.jobs, seed) for seed in seeds), strict=True
            )
            kept = f"{sum(loss <= max_loss for loss in worst)} of {len(worst)}" if max_loss else "–"
            print(
                f"| {name} | {max_loss or 'off'} | {kept} | {max(later):.1%} | {mean(regret):.0f} |",
                flush=True,
            )
