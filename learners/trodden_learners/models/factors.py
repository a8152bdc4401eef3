"""Users as vectors, by alternating least squares on what worked for them (Hu, Koren and Volinsky, 2008)."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Params
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import MAX_MENU

ITERATIONS = 10
MAX_CONFIDENCE = 100.0

# User, path, runs, summed reward.
Cell = tuple[str, Path, float, float]


class FactorParams(Params):
    factors: int = Field(8, ge=1, le=32, description="The length of each user's and each path's vector.")
    regularization: float = Field(1.0, ge=0.001, le=1000, description="How much the vectors are held back.")
    confidence: float = Field(10, gt=0, le=100, description="How much a run outweighs an untried path.")


@cache
def _thread_pools() -> Any:
    """Finding the pools is slow, so it is done once, after `implicit` has loaded its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class Factors:
    def __init__(self, cells: list[Cell], params: FactorParams) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from scipy.sparse import csr_matrix

        self.params = params
        popular = Counter(path for _, path, _, _ in cells).most_common(MAX_MENU)
        self.paths = {path: column for column, (path, _) in enumerate(popular)}
        cells = [cell for cell in cells if cell[1] in self.paths]
        self.users = {user: row for row, user in enumerate(dict.fromkeys(cell[0] for cell in cells))}
        rows, columns = zip(
            *((self.users[user], self.paths[path]) for user, path, _, _ in cells), strict=True
        )
        runs, rewards = np.array([cell[2:] for cell in cells], dtype=np.float64).T
        self.par = float(np.clip(rewards.sum() / runs.sum(), 0.2, 0.8))
        confidences = self.confidences(runs, rewards).astype(np.float32)
        with _thread_pools().limit(limits=1, user_api="blas"):
            # A model keeps its size for good, so each fit makes a new one.
            als = AlternatingLeastSquares(
                factors=min(params.factors, len(self.paths)),
                regularization=params.regularization,
                iterations=ITERATIONS,
                use_cg=False,
                # In single precision the solver fails when regularization is slight.
                dtype=np.float64,
                num_threads=1,
                random_state=0,
            )
            matrix = csr_matrix((confidences, (rows, columns)))
            als.fit(matrix, show_progress=False)
            # A fit ends on the paths' half of a round, which leaves the users' vectors behind.
            self.user_vectors: Floats = als.recalculate_user(np.arange(len(self.users)), matrix)
        self.path_vectors: Floats = als.item_factors
        self.mean_user: Floats = self.user_vectors.mean(axis=0)

    def confidences(self, runs: Floats, rewards: Floats) -> Floats:
        """Above 1 for a path that beat par, and below −1 for one that fell short.

        `implicit` reads a negative value as "dislikes, with this confidence", and gives an untried path a
        confidence of 1. A failure must therefore be stored below −1 to count against a path.
        """
        lead = rewards - self.par * runs
        return np.where(lead > 0, 1, -1) * np.minimum(1 + self.params.confidence * abs(lead), MAX_CONFIDENCE)

    def vector(self, evidence: Evidence, user: str) -> Floats:
        """The user's vector, from their runs up to now: half a round of the same ALS."""
        vectors, cells = self.path_vectors, evidence.user_paths
        own = [(column, *cell) for path, column in self.paths.items() if (cell := cells.get((user, path)))]
        columns, runs, rewards = np.array(own, dtype=np.float64).reshape(-1, 3).T
        tried, confidences = vectors[columns.astype(int)], self.confidences(runs, rewards)
        gram = vectors.T @ vectors + (tried.T * (abs(confidences) - 1)) @ tried
        ridge = self.params.regularization * np.eye(len(gram))
        return np.asarray(np.linalg.solve(gram + ridge, tried.T @ np.maximum(confidences, 0)), np.float64)

    def leads(self, evidence: Evidence, user: str, paths: Sequence[Path]) -> Floats:
        """The user's predicted preference for each path, less the mean user's. 0 where either is unknown."""
        vector = self.vector(evidence, user)
        if not vector.any():
            return np.zeros(len(paths))
        products = np.append(self.path_vectors @ (vector - self.mean_user), 0.0)
        return products[[self.paths.get(path, -1) for path in paths]]


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
    return scaled


def factor_job(evidence: Evidence, params: FactorParams) -> Callable[[], Factors | None]:
    cells = [(user, path, runs, reward) for (user, path), (runs, reward) in evidence.user_paths.items()]
    return lambda: Factors(cells, params) if cells else None


def shown_factors(factors: Factors | None, evidence: Evidence, user: str | None) -> dict[str, Any]:
    """The asking user's vector, and those of a few users and paths."""
    if factors is None:
        return {"user_factors": [], "path_factors": []}
    users = dict.fromkeys([*([] if user is None else [user]), *list(factors.users)[:20]])
    return {
        "user_factors": [
            {"user": name, "factors": unit(factors.vector(evidence, name)).tolist()} for name in users
        ],
        "path_factors": [
            {"path": list(path), "factors": vector.tolist()}
            for path, vector in zip(factors.paths, factors.path_vectors[:20], strict=False)
        ],
    }
