"""The few directions in which a task's texts differ most, found as the texts come."""

import math

import numpy as np

from trodden_learners.core.run import Floats
from trodden_learners.core.saved import Array, Saved

TOPICS = 12
# Directions that are followed, so that one on the rise is ready to become a topic.
FOLLOWED = 24
FIRST_BATCH, LARGEST_BATCH = 16, 32
# Old texts fade over about this many.
MEMORY = 4000
SCALE = 0.5
LIMIT = 2.0


class Topics(Saved):
    """Principal components by incremental SVD (Ross et al., 2008, Incremental Learning for Robust Visual
    Tracking).

    Each number is scaled down by its spread. Otherwise the commonest words, which vary most, would each
    take a topic from words that go together.

    What has been learned of a topic must stay true of it, so after each batch the new directions are turned
    to lie as near the old as they can (orthogonal Procrustes).
    """

    stored = {
        "texts": int,
        "weight": float,
        "mean": Array(float, "size"),
        "scatter": Array(float, "size"),
        "scales": Array(float, "size"),
        "sketch": Array(np.float32, "followed", "size"),
        "directions": Array(float, "topics", "size"),
        "gain": float,
        "batch": Array(np.float32, "texts", "size"),
    }

    def __init__(self, size: int) -> None:
        # How many texts it has learned from, and what they weigh after fading.
        self.texts, self.weight = 0, 0.0
        self.mean = np.zeros(size)
        # Each number's sum of squares about its mean, and what it is multiplied by.
        self.scatter, self.scales = np.zeros(size), np.ones(size)
        # Rows whose scatter stands for that of all the texts about their mean.
        self.sketch = np.zeros((0, size), np.float32)
        self.directions = np.zeros((min(TOPICS, size), size))
        self.gain = 0.0
        self.batch = np.zeros((0, size), np.float32)

    def place(self, vector: Floats) -> Floats:
        """How far the text lies along each topic. All are zero until the first batch."""
        along: Floats = self.directions.dot((vector - self.mean) * self.scales) * self.gain
        return along.clip(-LIMIT, LIMIT)

    def learn(self, vector: Floats) -> None:
        self.batch = np.concatenate((self.batch, vector[None]), dtype=np.float32)
        if len(self.batch) >= min(FIRST_BATCH + self.texts // 8, LARGEST_BATCH):
            self._absorb(self.batch.astype(np.float64))
            self.batch = self.batch[:0].copy()

    def _absorb(self, batch: Floats) -> None:
        count, centre, fade = len(batch), batch.mean(0), math.exp(-len(batch) / MEMORY)
        before = self.weight * fade
        self.texts, self.weight = self.texts + count, before + count
        shift = (centre - self.mean) * math.sqrt(before * count / self.weight)
        self.mean += (centre - self.mean) * (count / self.weight)
        fresh = np.vstack((batch - centre, shift))
        self.scatter = self.scatter * fade + (fresh * fresh).sum(0)
        self.scales = 1 / np.sqrt(1 + self.scatter / (self.scatter.mean() + 1e-9))
        rows = np.vstack((self.sketch * math.sqrt(fade), fresh)) * self.scales
        scatters, mixes = np.linalg.eigh(rows.dot(rows.T))
        real = int((scatters > 1e-6 * self.weight).sum())
        scatters, sketch = scatters[::-1][:real], mixes.T[::-1][: min(real, FOLLOWED)].dot(rows)
        self.sketch = (sketch / self.scales).astype(np.float32)
        if not real:
            return
        kept = min(real, len(self.directions))
        found = sketch[:kept] / np.sqrt(scatters[:kept, None])
        # Where there is no old direction to lie near, the slight diagonal keeps the order of size.
        overlap = self.directions.dot(found.T) + 1e-3 * np.eye(len(self.directions), kept)
        left, _, right = np.linalg.svd(overlap, full_matrices=False)
        self.directions = left.dot(right).dot(found)
        self.gain = SCALE / math.sqrt(scatters[0] / self.weight)
