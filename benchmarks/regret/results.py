"""Measures regret curves, and keeps them so that one learner can be measured again without the rest."""

import json
import pathlib
import time
import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.regret.players import Player, play
from benchmarks.regret.worlds import World
from trodden_learners.core.run import Floats

POINTS = 60

MakeWorld = Callable[[int], World]
MakePlayer = Callable[[World, int], Player]


class Result(NamedTuple):
    setting: str
    rounds: int
    # Seeds × points: the regret so far, at even intervals from the start to the end.
    curves: Floats
    seconds: float

    @property
    def regret(self) -> float:
        return float(self.curves[:, -1].mean())

    @property
    def error(self) -> float:
        """The mean's standard error, or 0 for a single seed."""
        seeds = len(self.curves)
        return float(self.curves[:, -1].std(ddof=1) / np.sqrt(seeds)) if seeds > 1 else 0.0


def measure(make_world: MakeWorld, make_player: MakePlayer, seed: int) -> dict[str, object]:
    world, began = make_world(seed), time.process_time()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="bayesianbandits")
        regrets = np.cumsum([0, *(regret for _, regret in play(world, make_player(world, seed)))])
    curve = regrets[np.linspace(0, world.rounds, POINTS + 1).round().astype(int)]
    return {"rounds": world.rounds, "curve": curve.round(3).tolist(), "seconds": time.process_time() - began}


def best_setting(
    folder: pathlib.Path, make_world: MakeWorld, settings: Mapping[str, MakePlayer], seeds: int, again: bool
) -> Result:
    """The setting with the least regret, chosen in hindsight. `folder` keeps a file for each seed of each."""
    folder.mkdir(parents=True, exist_ok=True)
    if again:
        for file in folder.glob("*.json"):
            file.unlink()
    results = []
    for setting, make_player in settings.items():
        files = [folder / f"{quote(setting, safe='')}.{seed}.json" for seed in range(seeds)]
        for seed, file in enumerate(files):
            if not file.exists():
                with threadpool_limits(1):
                    file.write_text(json.dumps(measure(make_world, make_player, seed)))
        plays = [json.loads(file.read_text()) for file in files]
        curves, seconds = np.array([each["curve"] for each in plays]), sum(each["seconds"] for each in plays)
        results.append(Result(setting, plays[0]["rounds"], curves, seconds))
    best = min(results, key=lambda result: result.regret)
    return best._replace(seconds=sum(result.seconds for result in results))
