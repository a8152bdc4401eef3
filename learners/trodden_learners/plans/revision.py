"""The search for the fewest changes that bring a plan within its budget.

A beam search finds small sets. Where none will do, every weak step or stretch gets retries, the weakest
first. Sets are sought with all the retries that advice allows, and then keep only those that they need.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trodden_learners.plans.advice import MAX_RETRIES, Adviser, Option, fits
from trodden_learners.plans.budget import within
from trodden_learners.plans.chances import PLACES
from trodden_learners.plans.changes import Change, changed
from trodden_learners.plans.effort import Meter
from trodden_learners.plans.nodes import Node, in_turn

MAX_SEARCHED_CHANGES = 8
# A plan that is larger or deeper than this is searched more narrowly, which bounds the time.
SMALL_NODES, SMALL_LEVELS = 100, 10
BEAM, FINALISTS = 8, 24
STRETCHES = (2, 3, 4, 5, 6, 8, 12, 16, 24, 48, 96)

Changes = tuple[Change, ...]


class Revision(NamedTuple):
    changes: Changes
    plan: Node


def revise(adviser: Adviser, options: Sequence[Option], budget: float) -> Revision:
    """The smallest set found that meets the budget, or else the one that came nearest.

    Of sets of one size, the one that leaves out least work wins, and then the cheapest.
    """
    search = _Search(adviser, budget)
    # An optional step is as safe as a dropped one, and a retry as a second copy, and both lose less.
    sound = [o.change for o in options if o.doubt is None and o.change.kind not in ("drop", "redundancy")]
    stretches = [change for change in adviser.short_stretches() if adviser.doubt(change) is None]
    found = search.small_sets(list(dict.fromkeys(sound + stretches))) or search.large_sets(sound)
    if not found:
        return search.nearest._replace(plan=adviser.made(search.nearest.changes))
    meter = Meter(timed=False)

    def price(revision: Revision) -> tuple[float, ...]:
        effort = meter.effort(revision.plan)
        given_up = sum(change.kind == "optional" for change in revision.changes)
        spent = round(effort.cost, PLACES), round(effort.calls, PLACES)
        return not within(revision.plan.success, budget), len(revision.changes), given_up, *spent

    best = min(
        (Revision(changes, adviser.made(changes)) for changes in map(search.thinned, found)), key=price
    )
    return best._replace(changes=tuple(sorted(best.changes, key=lambda change: change.address)))


class _Search:
    def __init__(self, adviser: Adviser, budget: float) -> None:
        self._adviser, self._budget, self._root = adviser, budget, adviser.root
        self._small = self._root.size <= SMALL_NODES and self._root.levels <= SMALL_LEVELS
        self.nearest = Revision((), self._root)

    def revision(self, changes: Changes) -> Revision:
        return Revision(changes, changed(self._root, changes))

    def _success(self, changes: Changes) -> float:
        revision = self.revision(changes)
        if not fits(revision.plan):
            return -1.0
        if revision.plan.success > self.nearest.plan.success:
            self.nearest = revision
        return revision.plan.success

    def _meets(self, changes: Changes) -> bool:
        return within(self._success(changes), self._budget)

    def _at_most(self, changes: Sequence[Change]) -> Changes:
        return tuple(change._replace(retries=self._adviser.room(change)) for change in changes)

    def small_sets(self, options: Sequence[Change]) -> list[Changes]:
        pool = self._at_most(options if self._small else options[:FINALISTS])
        beam: list[tuple[int, ...]] = [()]
        for _ in range(MAX_SEARCHED_CHANGES):
            grown = dict.fromkeys(
                tuple(sorted((*chosen, index)))
                for chosen in beam
                for index, change in enumerate(pool)
                if not any(change.clashes_with(pool[other]) for other in chosen)
            )
            scores = {chosen: self._success(tuple(pool[i] for i in chosen)) for chosen in grown}
            ranked = sorted(scores, key=lambda chosen: -scores[chosen])
            if enough := [chosen for chosen in ranked if within(scores[chosen], self._budget)]:
                # Those that only just meet the budget tend to be the cheapest, so both ends are kept.
                few = FINALISTS if self._small else 2
                kept = dict.fromkeys(enough[:few] + enough[-few:])
                return [tuple(pool[i] for i in chosen) for chosen in kept]
            beam = ranked[: BEAM if self._small else 1]
        return []

    def large_sets(self, options: Sequence[Change]) -> list[Changes]:
        # What does not rest on trying again may be the only cure for some step.
        others = {change[:2]: change for change in reversed(options) if not self._adviser.room(change)}
        found = []
        for sweep in self._sweeps():
            changes = self._at_most([change for change in sweep if self._adviser.doubt(change) is None])
            for first in dict.fromkeys([(), tuple(others.values())]):
                if self._meets(first + changes):
                    found.append(self._shortest(first + changes))
                    break
        return found

    def _shortest(self, changes: Changes) -> Changes:
        return changes[: bisect_left(range(len(changes)), True, key=lambda n: self._meets(changes[:n]))]

    def _sweeps(self) -> Iterator[list[Change]]:
        adviser = self._adviser
        yield [Change("retry", address) for address, step in adviser.weak if step.retries < MAX_RETRIES]
        sequences = [(at, group) for at, group in adviser.weak_groups if group.kind == "sequence"]
        for length in STRETCHES:
            tiles = [change for at, group in sequences for change in adviser.tiling(at, group, length)]
            yield sorted(tiles, key=lambda change: in_turn(change.covered(self._root)).success)

    def thinned(self, changes: Changes) -> Changes:
        """With no more retries than the budget needs: fewer all round, and then fewer one by one."""
        for most in range(1, MAX_RETRIES):
            fewer = tuple(change._replace(retries=min(change.retries, most)) for change in changes)
            if self._meets(fewer):
                changes = fewer
                break
        for index in reversed(range(len(changes) if len(changes) <= MAX_SEARCHED_CHANGES else 0)):
            for retries in range(1, changes[index].retries):
                fewer = (*changes[:index], changes[index]._replace(retries=retries), *changes[index + 1 :])
                if self._meets(fewer):
                    changes = fewer
                    break
        return changes
