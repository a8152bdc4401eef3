"""A bandit in two levels."""

import math
from collections import deque

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Question, share_best
from trodden_learners.core.run import Floats, Path, Run
from trodden_learners.core.space import Menu
from trodden_learners.models.families import FamilyLearner, FamilyParams, Standing, edit_distances
from trodden_learners.models.shortlist import rationed

# A failing family is tried again once its failures are this many runs old.
MEMORY = 30
# A streak counts only if the family's earlier record made it less likely than this.
SURPRISE = 0.02
# A sibling's upper bound must be within this much of the best that is left.
SIBLING_MARGIN = 0.3


class ClusteringParams(FamilyParams):
    c: float = Field(0.3, ge=0, le=100, description="The weight of the bonus for the little-tried.")
    patience: int = Field(
        3, ge=1, le=MEMORY, description="The fewest failures running that suppress a family."
    )


class Clustering(FamilyLearner[ClusteringParams]):
    """Groups paths into families by edit distance, and picks the best family and then its best path (Pandey,
    Chakrabarti and Agarwal, 2007, Multi-armed Bandit Problems with Dependent Arms). After an unlikely streak
    of failures it turns to the nearest sound family.

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("clustering", listed([("fetch", "llm"), ("cache", "ocr")]))
    >>> for _ in range(20):
    ...     simulation.report(Run.of(("fetch", "parse"), True))
    ...     simulation.report(Run.of(("cache", "regex"), False))
    >>> simulation.choose()
    ('fetch', 'llm')
    """

    name = "clustering"
    summary = "The best path of the best family of like paths; a sibling family when that one keeps failing."
    params_type = ClusteringParams
    stored = {"latest": deque[tuple[Path, bool]]}

    def __init__(self, evidence: Evidence, params: ClusteringParams) -> None:
        super().__init__(evidence, params)
        self.latest: deque[tuple[Path, bool]] = deque(maxlen=MEMORY)

    def restore(self) -> None:
        self.latest = deque(self.latest, MEMORY)

    def observe(self, run: Run) -> None:
        if not run.done:
            self.latest.append((run.path, run.success))

    def streaks(self, menu: Menu, standing: Standing) -> Floats:
        """Each path's failures since its family last succeeded."""
        failures, recovered = np.zeros(len(menu)), set()
        for path, success in reversed(self.latest):
            at = menu.index.get(path)
            if at is not None and standing.families[at] not in recovered:
                if success:
                    recovered.add(standing.families[at])
                else:
                    failures[at] += 1
        return failures

    def upper_bounds(self, standing: Standing) -> Floats:
        """A family is as good as its best path, with a bonus that its every run wears down."""
        bonus = np.sqrt(math.log(standing.family_runs.sum() + 2) / (standing.family_runs + 1))
        scores: Floats = standing.values[standing.leaders] + self.params.c * bonus
        return scores

    def sibling(self, menu: Menu, standing: Standing) -> Floats | None:
        """If the best family has just begun to fail: a share for each family, the nearest sound one's."""
        failures = self.streaks(menu, standing)
        streaks = np.bincount(standing.families, failures)
        if streaks.max() < self.params.patience:
            return None
        before = self.standing(menu, 0, excused=failures)
        rates = before.means[before.leaders]
        suppressed = (streaks >= self.params.patience) & ((1 - rates) ** streaks < SURPRISE)
        home = int(before.values[before.leaders].argmax())
        if not suppressed[home] or suppressed.all():
            return None
        bounds = np.where(suppressed, -np.inf, self.upper_bounds(standing))
        distances = edit_distances([menu.paths[before.leaders[home]]], menu.paths)[0]
        nearness = -np.bincount(standing.families, distances) / np.bincount(standing.families)
        nearest = share_best(np.where(bounds >= bounds.max() - SIBLING_MARGIN, nearness, -np.inf))
        return share_best(np.where(nearest > 0, bounds, -np.inf))

    def answer(self, question: Question) -> Answer:
        return rationed(self.evidence, question, self.weigh)

    def weigh(self, menu: Menu, question: Question) -> Answer:
        standing = self.standing(menu, len(question.done))
        families = standing.families
        detour = None if question.done else self.sibling(menu, standing)
        shares = share_best(self.upper_bounds(standing)) if detour is None else detour
        bonus = np.sqrt(np.log(standing.family_runs[families] + 2) / (standing.runs + 1))
        scores, chances = standing.values + self.params.c * bonus, np.zeros(len(menu))
        for family in np.flatnonzero(shares):
            members = families == family
            chances[members] = shares[family] * share_best(scores[members])

        def reason(position: int) -> str:
            if detour is not None:
                return "the best family of paths keeps failing, and this is its nearest sound sibling"
            if standing.values[position] >= standing.values.max() and standing.runs[position]:
                return "it is the best path of the best family"
            return "it or its family has been tried too little to rule out that it is the best"

        return Answer(menu, chances, standing.values, reason)
