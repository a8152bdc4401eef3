"""What text is worth where it tells which path suits, and what it costs where it tells nothing.

python -m benchmarks.text [--learner auto] [--seeds 20]
"""

import argparse
import random
import string
import time
from dataclasses import replace

import numpy as np

from benchmarks.regret import players
from benchmarks.regret.worlds import WORLDS, Job, Simulated, World, single_tools
from trodden_learners.core.run import Floats
from trodden_learners.features.text import features_of, with_text

SUBJECTS = 4


class Writer:
    """Made-up requests: six words of their subject's twenty, among common words that follow Zipf's law."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.common, self.subjects = self._words(100), [self._words(20) for _ in range(SUBJECTS)]

    def _words(self, count: int) -> list[str]:
        return ["".join(self.rng.choices(string.ascii_lowercase, k=5)) for _ in range(count)]

    def request(self, subject: int) -> str:
        weights = [1 / rank for rank in range(1, len(self.common) + 1)]
        common = self.rng.choices(self.common, weights, k=self.rng.randint(5, 20))
        return " ".join(self.rng.choices(self.subjects[subject], k=6) + common)


class Subjects(Simulated):
    """Four tools, whose success turns on a request's subject."""

    rounds = 1500

    def build(self) -> None:
        self.paths, self.by_subject = single_tools(4), self.rng.uniform(0.3, 0.9, (SUBJECTS, 4))

    def rates(self, job: Job) -> Floats:
        return self.by_subject[subject_of(job)]


def subject_of(job: Job) -> int:
    return random.Random(job.turn).randrange(SUBJECTS)


def regret(world: World, learner: str, seed: int, told: str) -> float:
    """`told` is "nothing", "text" or "subject". Only `Subjects` takes any notice of the subject."""
    writer = Writer(seed)
    if told == "text":
        world.jobs = [
            replace(job, context=with_text(job.context, writer.request(subject_of(job))))
            for job in world.jobs
        ]
    elif told == "subject":
        world.jobs = [replace(job, context={"subject": str(subject_of(job))}) for job in world.jobs]
    return sum(lost for _, lost in players.play(world, players.Ours(learner, world, seed)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learner", default="auto")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    learner, seeds = arguments.learner, range(1000, 1000 + arguments.seeds)

    writer = Writer(0)
    texts = [" ".join(writer.request(0) for _ in range(30))[:2000] for _ in range(200)]
    began = time.process_time()
    for text in texts:
        features_of(text)
    print(f"Encoding 2,000 characters: {(time.process_time() - began) * 1000 / len(texts):.2f} ms")

    for told in ("nothing", "text", "subject"):
        mean = np.mean([regret(Subjects(seed), learner, seed, told) for seed in seeds])
        print(f"Where the subject matters, regret when told {told}: {mean:.0f}", flush=True)

    ratios = []
    for name, world in WORLDS.items():
        blind, worded = (
            np.array([regret(world(seed), learner, seed, told) for seed in seeds])
            for told in ("nothing", "text")
        )
        ratios.append((worded - blind) / blind.mean())
        print(f"{name:10} {blind.mean():6.1f} without text, {worded.mean():6.1f} with", flush=True)
    added = np.mean(ratios, axis=0)
    print(f"Text that tells nothing adds {added.mean():+.1%} ± {added.std() / len(added) ** 0.5:.1%}")


if __name__ == "__main__":
    main()
