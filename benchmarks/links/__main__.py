"""python -m benchmarks.links [networks | outage | cold-start] prints the tables of docs/links.md."""

import argparse

import numpy as np

from benchmarks.links import networks, outage
from benchmarks.links.cold_start import KINDS, WORLDS, cold_start, neighbour
from trodden_learners.core.run import Floats


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _head(*cells: str) -> None:
    _row(*cells)
    _row(*["---"] * len(cells))


def _ratio(linked: Floats, alone: Floats) -> str:
    """Of the means, with its standard error by the delta method."""
    ratio = linked.mean() / alone.mean()
    return f"{ratio:.2f} ± {(linked - ratio * alone).std() / alone.mean() / np.sqrt(len(alone)):.2f}"


def show_networks(seeds: range) -> None:
    _head("copies of", "error × 1,000: linked, pull, alone", "linked ÷ pull", "at the tail", "at the head")
    for copies in networks.COPIES:
        linked, pulled, alone = np.stack([networks.chain(copies, seed) for seed in seeds], 1)
        errors = ", ".join(f"{1000 * each.mean():.2f}" for each in (linked, pulled, alone))
        ends = [_ratio(linked[:, at], pulled[:, at]) for at in (-1, 0)]
        _row(copies, errors, _ratio(linked.mean(1), pulled.mean(1)), *ends)
    print()
    _head("experiment", "result")
    rings = np.array([networks.ring(seed) for seed in seeds])
    first, last, _, error, reversal = rings.mean(0)
    _row("ring: radius", f"{first:.2f} → {last:.2f}, and never over {rings[:, 2].max():.2f}")
    _row("ring: error at the end", f"{error:.5f} squared")
    _row("ring: oscillation", f"successive moves correlate by {reversal:z.2f}")
    for head_only, who in ((False, "every task runs on"), (True, "only the head runs on")):
        medians = np.median([networks.delay(seed, head_only) for seed in seeds], 0)
        for way, delays in zip(("linked", "pull", "alone"), medians, strict=True):
            steps = ", ".join(f"{each:.0f}" if np.isfinite(each) else "never" for each in delays)
            _row(f"delay at distances 0 to 4, {who}: {way}", steps)


def show_outage(seeds: range) -> None:
    def row(name: str, results: Floats) -> None:
        shared, *others = results.mean(0)
        failures, back = "{:.1f} → {:.1f}".format(*shared[:, 0]), "{:.0%} → {:.0%}".format(*shared[:, 2])
        regrets = ["{:.1f} → {:.1f}".format(*case[:, 1]) for case in (shared, *others)]
        _row(name, failures, back, *regrets)

    _head("setting", "failures", "back", *(f"regret: {case}" for case in outage.CASES))
    tables = []
    for name, setting in outage.SETTINGS.items():
        tables.append(np.array([list(outage.outage(setting, seed).values()) for seed in seeds]))
        row(name, tables[-1])
    row("**all**", np.concatenate(tables))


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
    parts = {"networks": show_networks, "outage": show_outage, "cold-start": show_cold_start}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0, help="constants were tuned on seeds from 1000")
    options = parser.parse_args()
    parts[options.part](range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
