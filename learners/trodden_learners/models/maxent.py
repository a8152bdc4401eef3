"""Rewards under which demonstrations are likeliest, if a path's chance is ∝ exp(its summed reward)."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trodden_learners.core.run import EDGE, Floats, Ints, Path
from trodden_learners.features.encoder import Column
from trodden_learners.features.window import Feature, most_relevant

MAX_STEPS, MAX_MOVES, MAX_FEATURES, MAX_CONTEXTS = 96, 1000, 12, 32
# Contexts × states² × horizon, for one pass of the fit.
MAX_WORK = 1_000_000
ITERATIONS = 40
MAX_REWARD = 30.0
# State 0 is the path's edge: where it starts and where it ends. State 1 is any step not demonstrated.
OTHER = 1


class Demonstration(NamedTuple):
    path: Path
    done: int
    weight: float


def soft_values(rewards: Floats, starts: Floats, horizon: int) -> tuple[float, Floats]:
    """Soft value iteration, then a pass forward under its policy (Ziebart et al., 2008, algorithm 1).

    `rewards` is contexts × states × states, and `starts` weighs each context's first states. Gives the
    weighted sum of ln Z over walks of up to `horizon` steps, and how often each move is expected.
    """
    moves = np.exp(rewards)
    ends = moves[:, :, 0].copy()
    moves[:, :, 0] = 0
    # Each round is rescaled, since a long horizon would overflow.
    onward, log_scale, rounds = np.zeros_like(ends), np.zeros((len(ends), 1)), []
    for _ in range(horizon + 1):
        ending = ends * np.exp(-log_scale)
        totals = ending + (moves @ onward[:, :, None])[:, :, 0]
        rounds.append((onward, ending, totals))
        scale = totals.max(axis=1, keepdims=True)
        onward, log_scale = totals / scale, log_scale + np.log(scale)
    here, ended, sources, targets = starts, np.zeros_like(ends), [], []
    for following, ending, totals in reversed(rounds):
        share = here / totals
        ended += share * ending
        sources.append(share)
        targets.append(following)
        here = (share[:, None, :] @ moves)[:, 0, :] * following
    expected = moves * (np.stack(sources, axis=2) @ np.stack(targets, axis=1))
    expected[:, :, 0] = ended
    return float((starts * (np.log(onward) + log_scale)).sum()), expected


class TransitionRewards:
    """A move's reward is linear in the context: a part for the step it enters, and one for the pair."""

    def __init__(
        self, demonstrations: Sequence[Demonstration], features: list[Feature], regularization: float
    ) -> None:
        uses: Counter[str] = Counter()
        for shown in demonstrations:
            uses.update(shown.path[shown.done :])
        steps = [step for step, _ in uses.most_common(MAX_STEPS)]
        self.states = {EDGE: 0} | {step: state for state, step in enumerate(steps, OTHER + 1)}
        self.size = len(steps) + 2
        horizon = max(len(shown.path) - shown.done for shown in demonstrations) + 2
        room = min(max(MAX_WORK // (self.size**2 * horizon), 2), MAX_CONTEXTS)
        self.features, contexts, groups = _grouped(demonstrations, features, room)
        seen, starts = np.zeros((len(contexts), self.size, self.size)), np.zeros((len(contexts), self.size))
        for shown, group in zip(demonstrations, groups.tolist(), strict=True):
            walk = self.walk(shown.path, shown.done)
            starts[group, walk[0]] += shown.weight
            for before, state in pairwise(walk):
                seen[group, before, state] += shown.weight
        totals = seen.sum(axis=0).ravel()
        # The moves with a reward of their own, as positions in the flattened table.
        self.moves = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MAX_MOVES)].copy()
        self.weights = self._fit(contexts, seen, starts, horizon, regularization)

    def walk(self, path: Path, done: int) -> list[int]:
        return [self.states.get(step, OTHER) for step in (EDGE, *path, EDGE)[done:]]

    def _tables(self, linear: Floats) -> Floats:
        """With no weights, this is a walk that picks each next state at random."""
        tables = np.tile(linear[:, : self.size], self.size) - math.log(self.size)
        tables[:, self.moves] += linear[:, self.size :]
        return np.clip(tables, -MAX_REWARD, MAX_REWARD).reshape(-1, self.size, self.size)

    def _fit(self, contexts: Floats, seen: Floats, starts: Floats, horizon: int, ridge: float) -> Floats:
        from scipy.optimize import minimize

        shape = contexts.shape[1], self.size + len(self.moves)

        def loss(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(shape)
            rewards = self._tables(contexts @ weights)
            log_partition, expected = soft_values(rewards, starts, horizon)
            excess = expected - seen
            by_weight = np.hstack([excess.sum(axis=1), excess.reshape(len(excess), -1)[:, self.moves]])
            value = log_partition - float((seen * rewards).sum()) + ridge * float(flat @ flat) / 2
            return value, (contexts.T @ by_weight + ridge * weights).ravel()

        options = {"maxiter": ITERATIONS, "ftol": 1e-5}
        best = minimize(loss, np.zeros(math.prod(shape)), jac=True, method="L-BFGS-B", options=options)
        return np.array(best.x, dtype=np.float64).reshape(shape)

    def table(self, context: Mapping[Column, float]) -> Floats:
        """The reward for going from each state to each, in this context."""
        inputs = np.array([[1.0, *(context.get(column, 0.0) for column in self.features)]])
        rewards: Floats = self._tables(inputs @ self.weights)[0]
        return rewards


def _grouped(
    demonstrations: Sequence[Demonstration], features: list[Feature], room: int
) -> tuple[list[Column], Floats, Ints]:
    """The features that best tell the paths apart, a few typical contexts, and each demonstration's."""
    numbers = {path: number for number, path in enumerate(dict.fromkeys(d.path for d in demonstrations))}
    owners = np.array([numbers[shown.path] for shown in demonstrations])
    sizes = np.bincount(owners)

    def spread_between_paths(column: Floats) -> float:
        return float((np.bincount(owners, column - column.mean()) ** 2 / sizes).sum())

    columns, values, _ = most_relevant(features, len(owners), spread_between_paths, MAX_FEATURES)
    inputs = np.column_stack([np.ones(len(values)), values])
    # Farthest-first centres: exact while there are few distinct contexts.
    gaps, groups = np.full(len(inputs), np.inf), np.zeros(len(inputs), dtype=np.intp)
    for group in range(room):
        if not gaps.max():
            break
        distances = ((inputs - inputs[gaps.argmax()]) ** 2).sum(axis=1)
        groups[distances < gaps], gaps = group, np.minimum(gaps, distances)
    centres = np.array([inputs[groups == group].mean(axis=0) for group in range(groups.max() + 1)])
    return columns, centres, groups
