"""python -m benchmarks.models FOLDER [--seeds 3]

FOLDER has a NAME.jsonl.gz for each table: a line {"models": [...]}, and then for each prompt a line
{"text": ..., "ok": [...], "cost": [...]} with a value for each model.
"""

import argparse
import gzip
import json
import pathlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.goal import Goal
from trodden_learners.core.run import Attempt, Floats, Run
from trodden_learners.core.space import listed
from trodden_learners.features.text import with_text
from trodden_learners.simulation import Simulation

ATTEMPTS, JOBS = 3, 2000
# One call of the most accurate model is worth this much of a success.
COST_OF_BEST = 0.1
GOAL = 0.95


class Table(NamedTuple):
    models: list[str]
    texts: list[str]
    works: NDArray[np.bool_]
    # As shares of the most accurate model's mean cost.
    costs: Floats


def read(file: pathlib.Path) -> Table:
    head, *rows = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    works, costs = np.array([row["ok"] for row in rows], bool), np.array([row["cost"] for row in rows], float)
    unit = costs[:, works.mean(0).argmax()].mean()
    return Table(head["models"], [row["text"] for row in rows], works, costs / unit)


def fixed_order(table: Table, attempts: int) -> tuple[float, float]:
    """The success and spend of the most accurate models, in that order."""
    unsolved, spend = np.ones(len(table.works), bool), 0.0
    for model in np.argsort(-table.works.mean(0))[:attempts]:
        spend += float((table.costs[:, model] * unsolved).mean())
        unsolved &= ~table.works[:, model]
    return 1 - float(unsolved.mean()), spend


def learned(table: Table, seed: int, goal: Goal | None) -> tuple[float, float]:
    """With a goal, each prompt has one attempt and its text is read. Without, it is a job, and is not."""
    rng = np.random.default_rng(seed)
    simulation = Simulation(
        "auto", listed((name,) for name in rng.permutation(table.models).tolist()), seed=seed
    )
    simulation.evidence.set_weights(COST_OF_BEST, 0)
    simulation.record.set_goal(goal)
    prompts, attempts = rng.permutation(len(table.texts))[: None if goal else JOBS], 1 if goal else ATTEMPTS
    totals = np.zeros(2)
    for prompt in prompts.tolist():
        context = with_text({}, table.texts[prompt] if goal else None)
        tried: tuple[Attempt, ...] = ()
        while len(tried) < attempts:
            decision = simulation.decide(context, tried=tried, attempts=attempts)
            path = decision.draw(rng.random)[0]
            if rng.random() < decision.give_up(path):
                break
            model = table.models.index(path[0])
            run = Run.of(path, bool(table.works[prompt, model]))
            run.cost, run.context, run.tried = table.costs.item(prompt, model), context, tried
            simulation.report(run)
            totals += run.success, run.cost
            if run.success:
                break
            tried += (Attempt(path),)
    return totals.item(0) / len(prompts), totals.item(1) / len(prompts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print(
        "| table | best model | best three in order | `auto`, three attempts | goal | `auto`, with the goal |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for file in sorted(arguments.folder.glob("*.jsonl.gz")):
        table = read(file)
        best = fixed_order(table, 1)
        floor = GOAL * best[0]
        jobs, aimed = (
            np.mean([learned(table, seed, goal) for seed in range(arguments.seeds)], axis=0)
            for goal in (None, Goal(floor))
        )
        cells = [
            f"{success:.1%} for {spend:.2f}"
            for success, spend in (best, fixed_order(table, ATTEMPTS), jobs, aimed)
        ]
        print(
            "|", " | ".join([file.name.split(".")[0], *cells[:3], f"{floor:.1%}", cells[3]]), "|", flush=True
        )


if __name__ == "__main__":
    main()
