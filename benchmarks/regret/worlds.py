"""Simulated tasks whose truth is known. Each seed draws new rates, so no learner can be tuned to them."""

import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from trodden_learners.core.run import Context, Floats, Path, Run


@dataclass(frozen=True)
class Job:
    turn: int
    context: Context = field(default_factory=dict)
    user: str | None = None


class World(ABC):
    rounds = 800
    paths: list[Path]

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.build()
        # Drawn in advance, so that every player meets the same jobs.
        self.jobs = [self.job(turn) for turn in range(self.rounds)]

    @abstractmethod
    def build(self) -> None: ...

    def job(self, turn: int) -> Job:
        return Job(turn)

    def expert_choice(self, job: Job) -> int | None:
        """The path that an expert takes, if the job is theirs. Every player learns from that run."""
        return None

    @abstractmethod
    def play(self, job: Job, choice: int) -> tuple[Run, float]:
        """The run, and the chance of success that the choice gave up."""


class Simulated(World):
    @abstractmethod
    def rates(self, job: Job) -> Floats:
        """Each path's chance of success."""

    def failed_at(self, path: Path) -> int | None:
        return None

    def play(self, job: Job, choice: int) -> tuple[Run, float]:
        rates, path = self.rates(job), self.paths[choice]
        success = bool(self.rng.random() < rates[choice])
        run = Run.of(path, success, None if success else self.failed_at(path))
        return run, float(rates.max() - rates[choice])


def single_tools(count: int) -> list[Path]:
    return [(f"tool{number}",) for number in range(count)]


class Vendors(Simulated):
    """Ten tools for one job, and nothing else to go by."""

    def build(self) -> None:
        self.paths, self.fixed = single_tools(10), self.rng.beta(6, 3, 10)

    def rates(self, job: Job) -> Floats:
        return self.fixed


class Pipeline(Simulated):
    """Three stages of four tools and a needless optional step. A failure names its step."""

    def build(self) -> None:
        stages = [[f"{stage}{tool}" for tool in range(4)] for stage in ("fetch", "extract", "write")]
        self.works = {step: self.rng.uniform(0.65, 0.99) for stage in stages for step in stage} | {
            "tidy": 0.93
        }
        self.paths = [
            (*path[:2], *extra, path[2]) for path in itertools.product(*stages) for extra in ((), ("tidy",))
        ]
        self.fixed = np.array([math.prod(map(self.works.__getitem__, path)) for path in self.paths])

    def rates(self, job: Job) -> Floats:
        return self.fixed

    def failed_at(self, path: Path) -> int | None:
        works = np.array([self.works[step] for step in path])
        stops = np.cumprod([1, *works[:-1]]) * (1 - works)
        return int(self.rng.choice(len(path), p=stops / stops.sum()))


class Reviewers(Simulated):
    """Five drafters, each with any of four reviewers or none. A review helps, and no failure names a step."""

    def build(self) -> None:
        drafts, catches = self.rng.uniform(0.35, 0.75, 5), self.rng.uniform(0.0, 0.6, 4)
        rates: dict[Path, float] = {}
        for drafter, draft in enumerate(drafts):
            rates[(f"draft{drafter}",)] = draft
            for reviewer, catch in enumerate(catches):
                rates[f"draft{drafter}", f"review{reviewer}"] = draft + (
                    1 - draft
                ) * catch * self.rng.uniform(0.6, 1.4)
        self.paths, self.fixed = list(rates), np.array(list(rates.values()))

    def rates(self, job: Job) -> Floats:
        return self.fixed


class Documents(Simulated):
    """Five parsers whose success turns on a document's kind and size. Four more keys mean nothing."""

    KINDS = ("pdf", "html", "scan")

    def build(self) -> None:
        self.paths = single_tools(5)
        self.skill = dict(zip(self.KINDS, self.rng.normal(0.7, 1.0, (3, 5)), strict=True))
        self.stamina = self.rng.normal(-0.3, 0.6, 5)

    def job(self, turn: int) -> Job:
        noise = {f"metric{number}": self.rng.exponential(10.0**number) for number in range(3)}
        told: dict[str, str | float] = {
            "kind": str(self.rng.choice(self.KINDS)),
            "bytes": self.rng.lognormal(11, 2),
        }
        return Job(turn, {**told, **noise, "region": f"region{self.rng.integers(4)}"})

    def rates(self, job: Job) -> Floats:
        size = (math.log(float(job.context["bytes"])) - 11) / 2
        odds: Floats = np.exp(self.skill[str(job.context["kind"])] + self.stamina * size)
        return odds / (1 + odds)


class Teams(Simulated):
    """Forty-eight users in three hidden teams. Each team does well with two tools of six."""

    rounds = 1200

    def build(self) -> None:
        self.paths, suited = single_tools(6), self.rng.permutation(6) % 3
        teams = [np.where(suited == team, 0.8, 0.35) + self.rng.uniform(-0.1, 0.1, 6) for team in range(3)]
        self.by_user = {f"user{number}": teams[number % 3] for number in range(48)}

    def job(self, turn: int) -> Job:
        return Job(turn, user=f"user{self.rng.integers(48)}")

    def rates(self, job: Job) -> Floats:
        return self.by_user[str(job.user)]


class Releases(Simulated):
    """Five tools. Every 300 runs a release breaks the best and mends the worst."""

    rounds = 1200

    def build(self) -> None:
        self.paths, self.eras = single_tools(5), [self.rng.uniform(0.4, 0.9, 5)]
        for _ in range(3):
            rates = self.eras[-1].copy()
            rates[[rates.argmax(), rates.argmin()]] = self.rng.uniform(0.1, 0.5), self.rng.uniform(0.7, 0.95)
            self.eras.append(rates)

    def rates(self, job: Job) -> Floats:
        return self.eras[job.turn // 300]


class Experts(Simulated):
    """Three stages of four tools, whose success turns on the kind of document. No failure names a step.

    An expert does every twentieth job, and takes the best path four times in five, or else a close one.
    """

    def build(self) -> None:
        stages = [[f"{stage}{tool}" for tool in range(4)] for stage in ("fetch", "extract", "write")]
        self.paths = list(itertools.product(*stages))
        self.by_kind = {
            kind: np.prod(list(itertools.product(*self.rng.uniform(0.6, 0.99, (3, 4)))), axis=1)
            for kind in Documents.KINDS
        }

    def job(self, turn: int) -> Job:
        return Job(turn, {"kind": str(self.rng.choice(Documents.KINDS)), "bytes": self.rng.lognormal(11, 2)})

    def rates(self, job: Job) -> Floats:
        return self.by_kind[str(job.context["kind"])]

    def expert_choice(self, job: Job) -> int | None:
        if job.turn % 20:
            return None
        return int(self.rng.choice(np.argsort(-self.rates(job))[:5], p=[0.8, 0.05, 0.05, 0.05, 0.05]))


WORLDS = {
    world.__name__.lower(): world
    for world in (Vendors, Pipeline, Reviewers, Documents, Teams, Releases, Experts)
}
