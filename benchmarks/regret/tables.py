"""Real results in which every path was run on every instance.

A table is a file NAME.json.gz. `success` has a digit for each path, `rounds` is how many runs to play, and
regret is counted against the success rate `yardstick`. `path_mean_cost` is optional.

    {"paths": [["small"], ["large", "check"]], "path_mean_cost": [0.001, 0.02],
     "rounds": 1000, "yardstick": 1.0, "instances": [{"context": {"chars": 348}, "success": "01"}]}
"""

import gzip
import json
import pathlib
from functools import cache
from typing import Any

from benchmarks.regret.worlds import Job, World
from trodden_learners.core.run import Run

SUFFIX = ".json.gz"
FIELDS = ("paths", "instances", "rounds", "yardstick")


class BadTable(ValueError):
    pass


@cache
def read_table(file: pathlib.Path) -> dict[str, Any]:
    try:
        table: dict[str, Any] = json.loads(gzip.decompress(file.read_bytes()))
    except (OSError, EOFError, ValueError) as error:
        raise BadTable(f"{file} cannot be read as gzipped JSON: {error}") from error
    if not isinstance(table, dict) or not all(table.get(name) for name in FIELDS):
        raise BadTable(f"{file} must be an object with {', '.join(FIELDS)}")
    for number, instance in enumerate(table["instances"]):
        marks = instance.get("success", "")
        if len(marks) != len(table["paths"]) or set(marks) - {"0", "1"}:
            raise BadTable(f"{file}: the success of instance {number} needs a 0 or a 1 for each path")
    return table


def table_files(folder: pathlib.Path) -> dict[str, pathlib.Path]:
    files = {file.name.removesuffix(SUFFIX): file for file in sorted(folder.glob(f"*{SUFFIX}"))}
    if not files:
        raise BadTable(f"{folder} holds no *{SUFFIX} file")
    for file in files.values():
        read_table(file)
    return files


class Table(World):
    def __init__(self, file: pathlib.Path, seed: int) -> None:
        self.table = read_table(file)
        super().__init__(seed)

    def build(self) -> None:
        table = self.table
        self.rounds, self.columns = table["rounds"], self.rng.permutation(len(table["paths"])).tolist()
        self.paths = [tuple(table["paths"][column]) for column in self.columns]
        self.instances: list[dict[str, Any]] = []
        while len(self.instances) < self.rounds:
            self.instances += [
                table["instances"][row] for row in self.rng.permutation(len(table["instances"]))
            ]

    def job(self, turn: int) -> Job:
        context = self.instances[turn].get("context") or {}
        return Job(turn, {key: value for key, value in context.items() if value is not None})

    def play(self, job: Job, choice: int) -> tuple[Run, float]:
        column = self.columns[choice]
        run = Run.of(self.paths[choice], self.instances[job.turn]["success"][column] == "1")
        if costs := self.table.get("path_mean_cost"):
            run.cost = costs[column]
        return run, self.table["yardstick"] - run.success
