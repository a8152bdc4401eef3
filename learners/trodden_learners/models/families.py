"""Paths grouped by edit distance, and what each group's runs say of its members."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from trodden_learners.core.learner import Params, Question
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import Menu
from trodden_learners.models.fitted import FittedLearner, path_records
from trodden_learners.models.shortlist import shortlist

MAX_CLUSTERED = 256
# A path that was not clustered is compared with the heads of this many families.
MAX_HEADS = 48
# A long path is compared by this many steps from each end.
END_STEPS = 10
# A family's record counts as this many runs of each member.
FAMILY_RUNS = 3.0
SHOWN = 20


def edit_distances(these: Sequence[Path], those: Sequence[Path]) -> Floats:
    """Levenshtein's distance over the longer length, for every pair at once."""
    left, right = (
        [path[:END_STEPS] + path[END_STEPS:][-END_STEPS:] for path in paths] for paths in (these, those)
    )
    distances: Floats = cdist(left, right, scorer=Levenshtein.normalized_distance, dtype=np.float64)
    return distances


class Families:
    """Average-linkage clusters of the paths most run."""

    def __init__(self, paths: list[Path], reach: float) -> None:
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        distances, labels = edit_distances(paths, paths), np.zeros(1, dtype=int)
        if len(paths) > 1:
            labels = fcluster(linkage(squareform(distances), "average"), reach + 1e-9, "distance")
        self.reach = reach
        self._menus: WeakKeyDictionary[Menu, tuple[list[Path], NDArray[np.intp]]] = WeakKeyDictionary()
        self.labels: dict[Path, int] = dict(zip(paths, labels.tolist(), strict=True))
        # Each family's most central member.
        self.heads: list[Path] = []
        for label in list(dict.fromkeys(self.labels.values()))[:MAX_HEADS]:
            members = np.flatnonzero(labels == label)
            self.heads.append(paths[members[distances[np.ix_(members, members)].sum(axis=1).argmin()]])

    def around(self, menu: Menu) -> tuple[list[Path], NDArray[np.intp]]:
        """The menu's paths and then the other clustered ones, with their families."""
        if menu not in self._menus:
            paths = [*menu.paths, *(path for path in self.labels if path not in menu.index)]
            self._menus[menu] = paths, self._of(paths)
        return self._menus[menu]

    def _of(self, paths: Sequence[Path]) -> NDArray[np.intp]:
        """A number from 0 for each path's family. A stranger joins the nearest in reach, or stands alone."""
        labels = np.array([self.labels.get(path, -1 - at) for at, path in enumerate(paths)])
        if (strangers := np.flatnonzero(labels < 0)).size:
            distances = edit_distances([paths[at] for at in strangers.tolist()], self.heads)
            nearest = np.array([self.labels[head] for head in self.heads])[distances.argmin(axis=1)]
            labels[strangers] = np.where(distances.min(axis=1) <= self.reach, nearest, labels[strangers])
        return np.unique(labels, return_inverse=True)[1]


class Standing(NamedTuple):
    """The first five have an entry for each path on the menu."""

    families: NDArray[np.intp]
    runs: Floats
    # Mean reward, drawn toward that of the rest of the family.
    means: Floats
    penalties: Floats
    values: Floats
    # For each family: its runs, and the position of its best path.
    family_runs: Floats
    leaders: NDArray[np.intp]


class FamilyParams(Params):
    reach: float = Field(
        0.5,
        ge=0,
        le=1,
        description="The mean edit distance, as a share of length, within which groups merge.",
    )


P = TypeVar("P", bound=FamilyParams)


class FamilyLearner(FittedLearner[P, Families]):
    def job(self) -> Callable[[], Families | None]:
        records, reach = path_records(self.evidence), self.params.reach

        def work() -> Families | None:
            most_run = heapq.nlargest(MAX_CLUSTERED, records, key=lambda record: record[1])
            return Families([path for path, _, _ in most_run], reach) if records else None

        return work

    def standing(self, menu: Menu, done: int, excused: Floats | None = None) -> Standing:
        """`excused` is a number of failures for each path, to be left out."""
        offered = len(menu)
        paths, labels = self.model.around(menu) if self.model else (list(menu.paths), np.arange(offered))
        # Paths that are not on offer still speak for their families, unless they began otherwise.
        if done:
            paths, labels = paths[:offered], labels[:offered]
        runs, rewards = self.evidence.records(paths, done)
        if excused is not None:
            runs[:offered] = np.maximum(runs[:offered] - excused, rewards[:offered])
        present, families = np.unique(labels[:offered], return_inverse=True)
        family_runs, family_rewards = (np.bincount(labels, sums)[present] for sums in (runs, rewards))
        runs, rewards = runs[:offered], rewards[:offered]
        kin_runs, kin_rewards = family_runs[families] - runs, family_rewards[families] - rewards
        weights = np.minimum(kin_runs + 1, FAMILY_RUNS)
        means = np.clip((rewards + weights * (kin_rewards + 0.5) / (kin_runs + 1)) / (runs + weights), 0, 1)
        penalties = self.evidence.penalties(menu.paths, done)
        order = np.lexsort((penalties - means, families))
        leaders = order[np.searchsorted(families[order], np.arange(len(present)))]
        return Standing(
            families, runs, means, penalties, means - penalties, np.asarray(family_runs, float), leaders
        )

    def insight(self, question: Question) -> dict[str, Any]:
        shown, menu = super().insight(question), shortlist(self.evidence, question)
        standing = self.standing(menu, len(question.done))
        ranked = np.argsort(-standing.values, kind="stable")
        return shown | {
            "families": [
                {
                    "paths": [
                        list(menu.paths[at]) for at in ranked[standing.families[ranked] == family][:10]
                    ],
                    "runs": float(standing.family_runs[family]),
                    "value": float(standing.values[standing.leaders[family]]),
                }
                for family in np.argsort(-standing.values[standing.leaders], kind="stable")[:SHOWN]
            ]
        }
