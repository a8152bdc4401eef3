"""What `cost_weight` saves, and what it gives up, on a table that has costs."""

import pathlib
from collections.abc import Sequence

import numpy as np

from benchmarks.regret.players import Ours, play
from benchmarks.regret.report import markdown
from benchmarks.regret.tables import BadTable, Table, read_table


def cost_table(file: pathlib.Path, learner: str, weights: Sequence[float], seeds: int) -> str:
    table = read_table(file)
    if len(table.get("path_mean_cost") or ()) != len(table["paths"]):
        raise BadTable(f"{file} needs a path_mean_cost with a number for each path")
    rows = []
    for weight in weights:
        runs = []
        for seed in range(seeds):
            world = Table(file, seed)
            player = Ours(learner, world, seed)
            player.simulation.evidence.set_weights(weight, 0.0)
            runs += [(run.success, run.cost) for run, _ in play(world, player)]
        success, cost = np.mean(np.array(runs, dtype=np.float64), axis=0)
        rows.append([f"{weight:g}", f"{success:.1%}", f"{1000 * cost:.2f}"])
    return markdown(["`cost_weight`", "success", "cost of 1,000 runs"], rows)
