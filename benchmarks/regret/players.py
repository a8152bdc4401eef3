"""Plays anything that chooses and learns through a world."""

from collections.abc import Iterator
from typing import Any, Protocol

from benchmarks.regret.worlds import Job, World
from trodden_learners.core.run import Run
from trodden_learners.core.space import listed
from trodden_learners.simulation import Simulation

# Background fits lag, as they do in the service: by this share of the runs so far, and by at least five.
FIT_LAG, LEAST_LAG = 0.1, 5


class Player(Protocol):
    def choose(self, job: Job) -> int:
        """A position among the world's paths."""

    def learn(self, job: Job, choice: int, run: Run) -> None: ...


class Ours:
    """A learner as the service runs it, K included."""

    def __init__(self, name: str, world: World, seed: int, params: dict[str, Any] | None = None) -> None:
        self.simulation = Simulation(name, listed(world.paths), params, seed)
        self.positions = {path: position for position, path in enumerate(world.paths)}

    def choose(self, job: Job) -> int:
        self.simulation.fit_every = max(int(FIT_LAG * job.turn), LEAST_LAG)
        return self.positions[self.simulation.choose(context=job.context, user=job.user, now=job.turn)]

    def learn(self, job: Job, choice: int, run: Run) -> None:
        self.simulation.report(run)


def play(world: World, player: Player) -> Iterator[tuple[Run, float]]:
    """Each run, and its regret. An expert's run is not the player's choice, and so has none."""
    for job in world.jobs:
        shown = world.expert_choice(job)
        choice = player.choose(job) if shown is None else shown
        run, regret = world.play(job, choice)
        run.context, run.user, run.at = job.context, job.user, float(job.turn)
        run.expert = shown is not None
        player.learn(job, choice, run)
        yield run, 0.0 if run.expert else regret
