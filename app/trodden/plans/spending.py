"""Costs and latencies that were told only for whole runs, shared out among their steps."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from trodden_learners.core.run import Path
from trodden_learners.plans.history import History
from trodden_learners.plans.nodes import Learned

ROUNDS = 200
# A run's figure may be only the sum of its steps' own. So a smaller remainder says nothing of the others.
LEAST_REMAINDER = 0.1

# For each path: the mean of its runs, and how many runs told it.
Totals = Mapping[Path, tuple[float, int]]


def share_out(history: History, measure: str, totals: Totals, lines: Sequence[Path]) -> set[str]:
    """Gives the steps that lack this measure a share of their paths' totals, and names them.

    Along each of `lines` that was run, the shares add up to exactly that path's own mean.
    """

    def beliefs(path: Path) -> Sequence[Learned]:
        reached = takewhile(history.tools.__contains__, path)
        return history.paths.get(path) or [history.tools[step] for step in reached]

    open_parts = {
        path: part
        for path, (mean, _) in totals.items()
        if (part := _open_part(path, beliefs(path), measure, mean))
    }
    shares = _fitted(list(open_parts.values()), [totals[path][1] for path in open_parts])

    def given(step: str, learned: Learned, scale: float = 1.0) -> Learned:
        fields: dict[str, Any] = {measure: shares[step] * scale} if step in shares else {}
        return learned._replace(**fields)

    paths = {path: list(map(given, path, along)) for path, along in history.paths.items()}
    for line in lines:
        if line in open_parts and len(beliefs(line)) == len(line):
            calls, remainder = open_parts[line]
            scale = remainder / (sum(count * shares[step] for step, count in calls.items()) or 1.0)
            paths[line] = [given(*pair, scale) for pair in zip(line, beliefs(line), strict=True)]
    history.tools = {step: given(step, learned) for step, learned in history.tools.items()}
    history.paths = paths
    return set(shares)


def _open_part(
    path: Path, beliefs: Sequence[Learned], measure: str, mean: float
) -> tuple[dict[str, float], float] | None:
    """How often a run calls each step that has no figure, and what the others leave of the mean."""
    calls: dict[str, float] = {}
    reached, remainder = 1.0, mean
    for step, learned in zip(path, beliefs, strict=False):
        if (known := getattr(learned, measure)) is None:
            calls[step] = calls.get(step, 0.0) + reached
        else:
            remainder -= reached * known
        reached *= learned.chance
    return (calls, remainder) if calls and remainder >= LEAST_REMAINDER * mean else None


def _fitted(parts: Sequence[tuple[dict[str, float], float]], runs: Sequence[int]) -> dict[str, float]:
    """Shares that explain every path's remainder, by Richardson-Lucy rounds.

    They start even and stay positive, so steps that the paths cannot tell apart get the same.
    """
    if not parts:
        return {}
    steps = list(dict.fromkeys(step for calls, _ in parts for step in calls))
    counts = np.array([[calls.get(step, 0.0) for step in steps] for calls, _ in parts])
    remainders, weights = np.array([remainder for _, remainder in parts]), np.array(runs, float)
    shares, called = np.ones(len(steps)), weights @ counts + 1e-300
    for _ in range(ROUNDS):
        shares *= (weights * remainders / (counts @ shares + 1e-300)) @ counts / called
    return dict(zip(steps, shares.tolist(), strict=True))
