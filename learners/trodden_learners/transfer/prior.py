"""Drawing a task's forecasts toward those of its sources: the tasks that its links lead to.

Lasting beliefs are pooled by precision, so the task's own runs take over as they come. An outage is news
that no record of good runs can answer, so it is added on top while the task keeps off the step.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.model import LogOdds, Model, logistic
from trodden_learners.auto.search import favourite
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Floats, Path
from trodden_learners.transfer.network import LEAST_TRUST, Member, Reached
from trodden_learners.transfer.outage import began_at, stays_away
from trodden_learners.transfer.source import LEAST_FALL, passing_effects, without_passing
from trodden_learners.transfer.trust import weights_of

MOST_POOLED, MOST_SEARCHED = 8, 3
# The variance, in log-odds, that each link puts between two like tasks.
PER_LINK = 0.02
# A squared gap of up to so many variances is put down to chance.
CHANCE = 3.0
# News counts in full from this trust up.
HEEDED_TRUST = 0.4
# No chance is taken as surer, so that no single run settles whether an outage is shared.
MOST_CERTAIN = 0.9
# A reason names a neighbour that supplies this share of what is known of the path.
NAMED_SHARE = 0.2
LEAST_PASSING = 0.1


class TransferPrior:
    def __init__(self, task: Member, reached: Sequence[Reached]) -> None:
        assert task.listener is not None
        self._traffic, self._listener = task.traffic, task.listener
        self.reached = reached
        # Of those whose lasting beliefs are pooled.
        self.weights = weights_of({each.member.name: each.trust for each in reached[:MOST_POOLED]})
        self._voices = max(sum(each.trust for each in reached[:MOST_POOLED]), 1.0)

    @classmethod
    def among(cls, task: Member, sources: Sequence[Reached]) -> "TransferPrior | None":
        """None if no source is both trusted and informed: the task then answers as an unlinked one does."""
        usable = [each for each in sources if each.trust >= LEAST_TRUST and each.member.model.runs]
        return cls(task, usable) if usable else None

    def favourites(self, evidence: Evidence, question: Question) -> list[Path]:
        return [favourite(source.member.model, evidence, question) for source in self.reached[:MOST_SEARCHED]]

    def blend(
        self, model: Model, design: MenuDesign, question: Question, row: Floats, own: LogOdds, reward: bool
    ) -> tuple[LogOdds, Callable[[int], str]]:
        lasting = own
        if np.abs(passing_effects(model)).max() > LEAST_PASSING:
            lasting = model.forecast(design, without_passing(row), question.user, reward)
        precision = 1 / lasting.variance
        pull, news = lasting.centre * precision, np.zeros(len(precision))
        parts: dict[str, Floats] = {}
        alarms: dict[str, Floats] = {}
        for member, via, trust in self.reached:
            weight = self.weights.get(member.name)
            if weight is None and passing_effects(member.model).min() > -LEAST_FALL:
                continue
            source = self._listener.source(member)
            said = source.opinion(design, question.context, question.user, reward)
            known = said.known
            if said.lately is not None:
                heeded = self._news(member, design, said.lasting, said.lately)
                alarms[member.name] = min(trust / HEEDED_TRUST, 1) * heeded
                news = np.minimum(news, alarms[member.name])
                # An outage marks the lasting belief too, which is then no guide to a task that it spares.
                known = np.where((said.lately < -LEAST_FALL) & (heeded == 0), 0, known)
            if weight is not None:
                # News is spared this variance: tasks whose rates differ may still share an outage.
                apart = PER_LINK * (1 + len(via))
                if _disagree(lasting, said.lasting):
                    apart += (1 / (trust * source.likeness) - 1) ** 2
                # Neighbours' runs add up, but how they differ from this task may be common to them all.
                part = parts[member.name] = weight * known / (said.lasting.variance / self._voices + apart)
                precision, pull = precision + part, pull + part * said.lasting.centre
        passing = own.centre - lasting.centre
        # One outage is counted once, however many tasks have met it.
        news = np.minimum(news - np.minimum(passing, 0), 0)
        variance = 1 / precision + np.maximum(own.variance - lasting.variance, 0)
        calm = pull / precision + passing
        return LogOdds(calm + news, variance), partial(self._credit, design, parts, precision, alarms, calm)

    def _news(self, member: Member, design: MenuDesign, lasting: LogOdds, lately: Floats) -> Floats:
        """How far each path has fallen there, if it has a step that this task should keep off for now."""
        falls, news = np.minimum(lately + LEAST_FALL, 0), np.zeros(len(lately))
        fallen = falls.nonzero()[0].tolist()
        for step in _fallen_steps(member.model) if fallen else ():
            hit = [at for at in fallen if step in design.paths[at][design.done :]]
            if not hit:
                continue
            fallen = sorted(set(fallen) - set(hit))
            # The step's runs are mostly those of its best path.
            best = max(hit, key=lasting.centre.item)
            chances = logistic(lasting.centre[best] + np.array([0, lately[best]]))
            usual, now = chances.clip(1 - MOST_CERTAIN, MOST_CERTAIN).tolist()
            began = began_at(member.traffic, step, usual, now)
            if began is not None and stays_away(
                self._listener.sample, self._traffic, step, began, usual, now
            ):
                news[hit] = falls[hit]
        return news

    def _credit(
        self,
        design: MenuDesign,
        parts: dict[str, Floats],
        precision: Floats,
        alarms: dict[str, Floats],
        calm: Floats,
        at: int,
    ) -> str:
        """Words to follow the reason for the path at this position, if it rests on another task."""
        rivals = np.flatnonzero(calm >= calm[at] - LEAST_FALL)
        for member, _, _ in self.reached if alarms else ():
            alarm = alarms.get(member.name)
            if alarm is not None and alarm[rivals].min() < alarm[at] - LEAST_FALL:
                shunned = set(design.paths[rivals[alarm[rivals].argmin()]]) - set(design.paths[at])
                if step := next((step for step in _fallen_steps(member.model) if step in shunned), None):
                    return f", while {step!r} is failing in the linked task {member.name!r}"
        if sum(part[at] for part in parts.values()) < NAMED_SHARE * precision[at]:
            return ""
        names = sorted((name for name in parts if parts[name][at]), key=lambda name: -parts[name][at])
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        return f", going by the linked task {names[0]!r}{others}"


def _disagree(own: LogOdds, other: LogOdds) -> bool:
    """A like neighbour with few runs forecasts poorly too, and its own variance already says so."""
    return bool(((own.centre - other.centre) ** 2 > CHANCE * (own.variance + other.variance)).any())


def _fallen_steps(model: Model) -> list[str]:
    """The worst first."""
    effects = passing_effects(model).tolist()
    rows = model.layout.steps.numbers
    return sorted((s for s in rows if effects[rows[s]] < -LEAST_PASSING), key=lambda s: effects[rows[s]])
