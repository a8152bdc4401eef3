"""The task that every contestant is given: its paths, its contexts and its history."""

import itertools
import random
from typing import Any

Json = dict[str, Any]

# Tools in each stage, for each number of paths.
SHAPES = {20: (2, 2, 5), 256: (4, 4, 4, 4)}
FORMATS = ("pdf", "html", "csv", "scan")


class Workload:
    def __init__(self, paths: int, seed: int = 0) -> None:
        self._rng = random.Random(seed)
        self.stages = [[f"stage{n}-tool{t}" for t in range(tools)] for n, tools in enumerate(SHAPES[paths])]
        self.paths = [list(path) for path in itertools.product(*self.stages)]
        steps = itertools.chain(*self.stages)
        self._chances = {(step, kind): self._rng.uniform(0.75, 0.99) for step in steps for kind in FORMATS}

    def context(self) -> Json:
        rng = self._rng
        return {"format": rng.choice(FORMATS), "pages": rng.randint(1, 500), "urgent": rng.random() < 0.3}

    def outcome(self, task: str) -> Json:
        path, context = self._rng.choice(self.paths), self.context()
        outcome = {"task": task, "path": path, "context": context, "success": True}
        for position, step in enumerate(path):
            if self._rng.random() > self._chances[step, context["format"]]:
                return outcome | {"success": False, "failed_step": position}
        return outcome

    def history(self, task: str, runs: int) -> list[Json]:
        return [self.outcome(task) for _ in range(runs)]
