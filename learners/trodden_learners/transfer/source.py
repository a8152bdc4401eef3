"""What one task's own model says of another task's paths, and how well that has come true."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.model import LogOdds, Model
from trodden_learners.core.run import Context, Floats, Path
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.features.encoder import LATELY
from trodden_learners.transfer.sample import Sample, Trial, log_odds
from trodden_learners.transfer.trust import FIRST_TRUST, fit_trust, likeness_of

REMEMBERED_DESIGNS = 2
# A step whose log-odds have lately fallen by less is no news.
LEAST_FALL = 0.5
# Trust is due again when either task has this share more runs, or at most so many more.
GROWTH, MOST_OWN_RUNS, MOST_OTHER_RUNS = 0.03, 100, 1000
# How many contexts one review may ask about again.
CONTEXTS_AT_ONCE = 4


class Opinion(NamedTuple):
    lasting: LogOdds
    # How far each path's log-odds have fallen below the lasting ones, if any step has changed lately.
    lately: Floats | None
    # For each path, the share of its steps that the model has met.
    known: Floats


def passing_effects(model: Model) -> Floats:
    """By row, how far each step is from its usual self."""
    shape = model.layout.shape
    views = [view for view in (model.risks if model.uses_risks else None, model.valuer) if view]
    effects: Floats = np.add.reduce(
        [view.belief.mean[LATELY : shape.cells : shape.columns] for view in views]
    )
    return effects


def without_passing(context: Floats) -> Floats:
    lasting = context.copy()
    lasting[LATELY] = 0
    return lasting


class Source:
    """It only reads the model, which has learned from its own task's runs and from nothing else."""

    def __init__(self, model: Model, traffic: TrafficWindow) -> None:
        self.model, self._traffic = model, traffic
        self.trust, self.likeness = FIRST_TRUST, 1.0
        # How many of the listener's runs the model had something to say about.
        self.judged_on = 0
        # By trial: the model's runs when it was asked, its log-odds, and the share of the steps it knew.
        self._scores: dict[int, tuple[int, float, float]] = {}
        # The sample's changes and the model's runs at the last review, and whether that left scores to renew.
        self._reviewed, self._behind = (0, 0), False
        self._designs: LRUCache[MenuDesign, tuple[MenuDesign, int, Floats]] = LRUCache(REMEMBERED_DESIGNS)
        self._said: tuple[Hashable, Opinion] | None = None

    @property
    def nbytes(self) -> int:
        return 200 * len(self._scores) + sum(design.nbytes for design, _, _ in self._designs.values())

    def opinion(self, design: MenuDesign, context: Context, user: str | None, reward: bool) -> Opinion:
        """`design` is the listener's. A design is laid out for one model, so this keeps a twin of it."""
        model = self.model
        key = (design, model.runs, tuple(context.items()), user, reward or not model.graded)
        if self._said is None or self._said[0] != key:
            twin, known = self._twin(design)
            self._said = key, Opinion(*self._forecast(twin, context, user, reward), known)
        return self._said[1]

    def _forecast(
        self, design: MenuDesign, context: Context, user: str | None, reward: bool
    ) -> tuple[LogOdds, Floats | None]:
        model = self.model
        row = model.layout.encoder.encode(context, user)
        usual = model.forecast(design, without_passing(row), user, reward)
        if np.abs(passing_effects(model)).max() < LEAST_FALL:
            return usual, None
        lately = model.forecast(design, row, user, reward).centre - usual.centre
        # An outage leaves a mark on a short record, and the mend shows as a rise that cancels it.
        return LogOdds(usual.centre + np.maximum(lately, 0), usual.variance), np.minimum(lately, 0)

    def _twin(self, design: MenuDesign) -> tuple[MenuDesign, Floats]:
        twin, version, known = self._designs.get(design) or (
            MenuDesign(design.paths, design.done),
            -1,
            np.zeros(0),
        )
        if version != self.model.layout.version:
            known = self._known(design.paths, design.done)
            self._designs[design] = twin, self.model.layout.version, known
        return twin, known

    def _known(self, paths: Sequence[Path], done: int) -> Floats:
        met = self.model.layout.steps.numbers.__contains__
        return np.array([sum(map(met, path[done:])) / max(len(path) - done, 1) for path in paths])

    def due(self, sample: Sample) -> bool:
        own, other = self._reviewed
        return sample.changes - own > min(GROWTH * own, MOST_OWN_RUNS) or (
            self.model.runs - other > min(GROWTH * other, MOST_OTHER_RUNS)
        )

    def review(self, sample: Sample) -> None:
        """Fits trust again. Runs not yet scored are scored; of the others, those of a few contexts."""
        runs, contexts = self.model.runs, CONTEXTS_AT_ONCE
        if self._reviewed == (sample.changes, runs) and not self._behind:
            return
        trials, alone, rewards = sample.table
        groups: dict[Hashable, list[Trial]] = {}
        for trial in trials:
            if self._scored_at(trial) != runs:
                groups.setdefault((tuple(trial.context.items()), trial.user), []).append(trial)
        design = MenuDesign(list(sample.by_path), 0)
        self._reviewed, self._behind = (sample.changes, runs), False
        known = self._known(design.paths, 0).tolist()
        for group in sorted(groups.values(), key=lambda group: min(map(self._scored_at, group))):
            # A score from when the model knew far less is as good as none.
            if 2 * min(map(self._scored_at, group)) >= runs and (contexts := contexts - 1) < 0:
                self._behind = True
                break
            self._score(group, design, known)
        self._scores = {trial.number: self._scores[trial.number] for trial in trials}
        _, said, shares = np.array(list(self._scores.values())).reshape(-1, 3).T
        gaps = shares * (said - alone)
        self.trust, self.likeness = fit_trust(alone, gaps, rewards), likeness_of(alone, gaps, rewards)
        self.judged_on = int(np.count_nonzero(shares))

    def forget(self, number: int) -> None:
        self._scores.pop(number, None)

    def _scored_at(self, trial: Trial) -> int:
        return self._scores[trial.number][0] if trial.number in self._scores else -1

    def _score(self, trials: list[Trial], design: MenuDesign, known: list[float]) -> None:
        """An outage there today says nothing of a run here last week, so only later runs are held to it."""
        lasting, lately = self._forecast(design, trials[0].context, trials[0].user, True)
        present = lasting if lately is None else LogOdds(lasting.centre + lately, lasting.variance)
        before, after = (log_odds(forecast.mean()).tolist() for forecast in (lasting, present))
        places = {path: at for at, path in enumerate(design.paths)}
        last_run_at = self._traffic.times[-1] if self._traffic.times else math.inf
        for trial in trials:
            said, at = after if trial.at > last_run_at else before, places[trial.path]
            self._scores[trial.number] = (self.model.runs, said[at], known[at])
