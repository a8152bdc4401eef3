"""Kinds of user, found from who does well with which path."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from trodden_learners.auto.slots import Slots
from trodden_learners.core.arrays import room_for
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.saved import Array, Saved
from trodden_learners.features.encoder import GOLDEN

MAX_USERS = 1024
MAX_PATHS = 32
# Several sortings of the users are kept, since any one of them may be unlucky.
SORTINGS, KINDS = 3, 6
# A kind takes after all users, and a user after the kind, on the strength of so many runs.
POPULATION_RUNS, KIND_RUNS = 2.5, 40.0
NEW_KIND = 0.2
# The view's record against the others' fades, and is capped so that it can turn.
RECORD_FADE, MAX_LEAD = 0.998, 8.0
SELDOM, SETTLED_RUNS, TRIAL_RUNS = 7, 30, 1000
FADE_EVERY, FADE = 256, 0.95

_FIRST_KIND = np.arange(SORTINGS) * KINDS
_PHASES = np.sqrt([2.0, 3.0, 5.0, 7.0, 11.0, 13.0])[:SORTINGS]


def _log_gamma(x: Floats) -> Floats:
    """Stirling's series, less the terms that cancel in a ratio of Beta functions."""
    return (x - 0.5) * np.log(x) + 1 / (12 * x + 0.7)


class UserClusters(Saved):
    """A mixture of Beta-Bernoulli kinds. Each run sorts its user afresh, by collapsed Gibbs sampling."""

    stored = {
        "users": Slots,
        "paths": Slots,
        "own": Array(float, "users", "outcomes", "paths"),
        "pooled": Array(float, "clusters", "outcomes", "paths"),
        "sizes": Array(float, "clusters"),
        "kinds": Array(np.intp, "users", "clusterings"),
        "shares": Array(np.float32, "users", "clusters"),
        "runs": int,
        "lead": float,
    }

    def __init__(self) -> None:
        self.users: Slots[str] = Slots(MAX_USERS)
        self.paths: Slots[Path] = Slots(MAX_PATHS)
        # Wins and losses on each path, for each user and for each kind of each sorting.
        self.own = np.zeros((0, 2, 0))
        self.pooled = np.zeros((SORTINGS * KINDS, 2, 0))
        self.sizes = np.zeros(SORTINGS * KINDS)
        self.kinds = np.zeros((0, SORTINGS), np.intp)
        self.shares = np.zeros((0, SORTINGS * KINDS), np.float32)
        self.runs = 0
        # The log of how much better this view has foretold outcomes than the others have.
        self.lead = -1.0

    @property
    def weight(self) -> float:
        return 1 / (1 + math.exp(-self.lead)) if len(self.users.numbers) > 1 else 0.0

    def learn(self, user: str, path: Path, reward: float, rival: Callable[[], float]) -> None:
        """`rival` gives the reward that the other views expected."""
        number, column = self._admit(user, path)
        own, kinds = self.own[number], self.kinds[number]
        self.runs += 1
        if self.runs % FADE_EVERY == 0:
            self.own *= FADE
            self.pooled *= FADE
        # Sorting is the dear part, and is mostly wasted on a user long known, or if users are all alike.
        if self.runs % SELDOM and (own.sum() > SETTLED_RUNS or (self.lead < 0 and self.runs > TRIAL_RUNS)):
            self._count(number, column, reward)
            for kind in kinds.tolist():
                self.pooled[kind, 0, column] += reward
                self.pooled[kind, 1, column] += 1 - reward
            return
        self.pooled[kinds] -= own
        self.sizes[kinds] -= 1
        before = self._kind_priors(self.pooled)
        wins, losses = before[:, 0, column] + own[0, column], before[:, 1, column] + own[1, column]
        self._score(float(self.shares[number].dot(wins / (wins + losses))), rival(), reward)
        self._count(number, column, reward)
        self._sort(number, before)
        self.pooled[kinds] += own
        self.sizes[kinds] += 1

    def _count(self, number: int, column: int, reward: float) -> None:
        self.own[number, 0, column] += reward
        self.own[number, 1, column] += 1 - reward

    def _score(self, ours: float, theirs: float, reward: float) -> None:
        ours, theirs = (min(max(chance, 1e-3), 1 - 1e-3) for chance in (ours, theirs))
        gain = reward * math.log(ours / theirs) + (1 - reward) * math.log((1 - ours) / (1 - theirs))
        self.lead = min(max(self.lead * RECORD_FADE + gain, -MAX_LEAD), MAX_LEAD)

    def weigh(self, user: str, paths: Sequence[Path]) -> tuple[np.ndarray, Floats, Floats]:
        """The positions of the paths that users have run, with the mean and variance of their rewards."""
        if (number := self.users.numbers.get(user)) is None:
            counts, shares = self._kind_priors(self.pooled), self._usual_shares()
        else:
            others = self.pooled.copy()
            others[self.kinds[number]] -= self.own[number]
            counts, shares = self._kind_priors(others) + self.own[number], self.shares[number]
        runs = counts[:, 0] + counts[:, 1]
        rates = counts[:, 0] / runs
        mean = shares.dot(rates)
        variance = shares.dot(rates * (1 - rates) / (runs + 1) + (rates - mean) ** 2)
        known = self.paths.numbers.get
        columns = np.array([known(path, -1) for path in paths])
        positions = np.flatnonzero(columns >= 0)
        return positions, mean[columns[positions]], variance[columns[positions]]

    def kind_sizes(self) -> list[int]:
        return sorted((int(size) for size in self.sizes[:KINDS] if size), reverse=True)

    def _kind_priors(self, pooled: Floats) -> Floats:
        """The Beta parameters of a newcomer to each kind."""
        # Each kind has one vote on what a path is usually like, however often it has run it.
        runs = pooled[:, :1] + pooled[:, 1:]
        votes = (pooled / (runs + POPULATION_RUNS)).sum(0)
        votes += SORTINGS * 2 * (votes.sum(1, keepdims=True) + 3) / (votes.sum() + 6)
        counts: Floats = pooled + votes * (POPULATION_RUNS / (votes[0] + votes[1]))
        counts *= KIND_RUNS / (KIND_RUNS + runs)
        return counts

    def _usual_shares(self) -> Floats:
        shares: Floats = self.sizes + NEW_KIND
        shares /= shares.sum()
        return shares

    def _sort(self, number: int, before: Floats) -> None:
        counts = np.empty((2, len(before), 3, before.shape[2]))
        counts[0, :, :2] = before
        counts[1, :, :2] = before + self.own[number]
        counts[:, :, 2] = counts[:, :, 0] + counts[:, :, 1]
        terms = _log_gamma(counts).sum(3).dot((1.0, 1.0, -1.0))
        fit = (terms[1] - terms[0]).reshape(SORTINGS, KINDS)
        chances = np.exp(fit - fit.max(1, keepdims=True)) * (self.sizes + NEW_KIND).reshape(SORTINGS, KINDS)
        chances /= chances.sum(1, keepdims=True)
        self.shares[number] = chances.ravel() / SORTINGS
        # Irrational strides stand in for chance, so that the same runs always give the same state.
        drawn = (self.runs * GOLDEN * _PHASES) % 1
        self.kinds[number] = _FIRST_KIND + (chances.cumsum(1)[:, :-1] < drawn[:, None]).sum(1)

    def _admit(self, user: str, path: Path) -> tuple[int, int]:
        new_user: list[int] = []
        new_path: list[int] = []
        users = self.users.end
        number, column = self.users.use(user, new_user), self.paths.use(path, new_path)
        if new_path:
            wider = ((0, 0), (0, 0), (0, self.paths.end - self.own.shape[2]))
            if wider[2][1]:
                self.own, self.pooled = np.pad(self.own, wider), np.pad(self.pooled, wider)
            self.own[:, :, column] = self.pooled[:, :, column] = 0
        if new_user:
            if added := room_for(self.users.end, len(self.own)) - len(self.own):
                self.own = np.pad(self.own, ((0, added), (0, 0), (0, 0)))
                self.kinds = np.pad(self.kinds, ((0, added), (0, 0)))
                self.shares = np.pad(self.shares, ((0, added), (0, 0)))
            self.shares[number] = self._usual_shares()
            if number < users:
                self.pooled[self.kinds[number]] -= self.own[number]
                self.own[number] = 0
            else:
                self.kinds[number] = _FIRST_KIND
                self.sizes[_FIRST_KIND] += 1
        return number, column
