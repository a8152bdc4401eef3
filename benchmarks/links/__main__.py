"""python -m benchmarks.links [networks | cold-start] prints the tables of docs/links.md."""

import argparse

import numpy as np

from benchmarks.links import networks
from benchmarks.links.cold_start import KINDS, WORLDS, cold_start, neighbour
from trodden_learners.core.run import Floats


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _head(*cells: str) -> None:
    _row(*cells)
    _row(*["---"] * len(cells))


def show_networks(seeds: range) -> None:
    _head("experiment", "result")
    learned, uniform = np.mean([networks.chain(seed) for seed in seeds], 0)
    lower = 1 - learned / uniform
    _row("chain: learned weights lower the mean loss by", f"{1 - learned.mean() / uniform.mean():z.1%}")
    _row("chain: at the tail, at the head", f"{lower[-1]:z.1%}, {lower[0]:z.1%}")
    rings = np.array([networks.ring(seed) for seed in seeds])
    first, last, _, error, reversal = rings.mean(0)
    _row("ring: radius", f"{first:.2f} → {last:.2f}, and never over {rings[:, 2].max():.2f}")
    _row("ring: error at the end", f"{error:.5f} squared")
    _row("ring: oscillation", f"successive moves correlate by {reversal:.2f}")
    for head_only, who in ((False, "every task runs on"), (True, "only the head runs on")):
        head, *others = np.median([networks.delay(seed, head_only) for seed in seeds], 0)
        steps = ", ".join(f"{each:.0f}" if np.isfinite(each) else "never" for each in others)
        _row(f"delay at distances 1 to 4: {who}", f"{steps} (the head itself: {head:.0f})")


def _ratio(linked: Floats, alone: Floats) -> str:
    """Of the means, with its standard error by the delta method."""
    ratio = linked.mean() / alone.mean()
    return f"{ratio:.2f} ± {(linked - ratio * alone).std() / alone.mean() / np.sqrt(len(alone)):.2f}"


def show_cold_start(seeds: range) -> None:
    _head("world", "regret alone", *KINDS)
    alones, tables = [], []
    for name in WORLDS:
        alone = np.array([cold_start(name, None, seed).regret for seed in seeds])
        table = np.array([[cold_start(name, neighbour(name, k, s), s) for s in seeds] for k in KINDS])
        _row(name, f"{alone.mean():.1f}", *(_ratio(kind[:, 0], alone) for kind in table))
        alones.append(alone)
        tables.append(table)
    # Worlds share seeds, so a seed's total is the unit of the error.
    alone, table = np.mean(alones, 0), np.mean(tables, 0)
    _row("**all**", f"{alone.mean():.1f}", *(_ratio(kind[:, 0], alone) for kind in table))
    _row("trust at the end", "", *(f"{kind[:, 1].mean():.2f}" for kind in table))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.links")
    parser.add_argument("part", choices=["networks", "cold-start"])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0, help="constants were tuned on seeds from 1000")
    options = parser.parse_args()
    show = show_networks if options.part == "networks" else show_cold_start
    show(range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
