"""Drawing a task's forecasts toward those of its sources: the tasks that its links lead to.

Lasting beliefs are pooled by precision, so the task's own runs take over as they come. An outage is news
that no record of good runs can answer, so it is added on top.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.model import LogOdds, Model
from trodden_learners.auto.search import favourite
from trodden_learners.auto.view import SPELL
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Floats, Path
from trodden_learners.transfer.network import LEAST_TRUST, Member, Reached
from trodden_learners.transfer.source import LEAST_FALL, passing_effects, without_passing
from trodden_learners.transfer.trust import weights_of

MOST_POOLED, MOST_SEARCHED = 8, 3
# The variance, in log-odds, between a task and a neighbour that it trusts wholly; and what distrust adds.
BETWEEN_TASKS, DISTRUST = 0.02, 1.0
# News counts in full from this trust up.
HEEDED_TRUST = 0.4
# Each of the task's own successes since a neighbour last failed leaves this much of the news.
REFUTED = 0.6
FAILURES_SOUGHT_IN = 2000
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
        for member, _, trust in self.reached:
            weight = self.weights.get(member.name)
            if weight is None and passing_effects(member.model).min() > -LEAST_FALL:
                continue
            source = self._listener.source(member)
            said = source.opinion(design, question.context, question.user, reward)
            if weight is not None:
                # News is spared this variance: tasks whose rates differ may still share an outage.
                apart = BETWEEN_TASKS + DISTRUST * (1 / (trust * source.likeness) - 1) ** 2
                part = parts[member.name] = weight * said.known / (said.lasting.variance + apart)
                precision, pull = precision + part, pull + part * said.lasting.centre
            if said.lately is not None:
                alarms[member.name] = min(trust / HEEDED_TRUST, 1) * self._news(member, design, said.lately)
                news = np.minimum(news, alarms[member.name])
        passing = own.centre - lasting.centre
        # One outage is counted once, however many tasks have met it.
        news = np.minimum(news - np.minimum(passing, 0), 0)
        variance = 1 / precision + np.maximum(own.variance - lasting.variance, 0)
        calm = pull / precision + passing
        return LogOdds(calm + news, variance), partial(self._credit, design, parts, precision, alarms, calm)

    def _news(self, member: Member, design: MenuDesign, lately: Floats) -> Floats:
        """How far each path has fallen there, less what this task's later runs say against that."""
        news = np.minimum(lately + LEAST_FALL, 0)
        if not news.any() or not member.traffic.times:
            return np.zeros(len(news))
        fallen, times = _fallen_steps(member.model), self._traffic.times
        failed_at: dict[str, float] = {}
        for at in news.nonzero()[0].tolist():
            path = design.paths[at]
            step = next((step for step in fallen if step in path[design.done :]), None)
            if step is None:
                news[at] = 0
            elif path in self._listener.sample.by_path:
                if step not in failed_at:
                    failed_at[step] = _last_failure(member, step)
                news[at] *= REFUTED ** self._listener.sample.successes_since(path, failed_at[step])
        # A neighbour that lies idle will never see the mend, so its news ages with this task's runs.
        aged: Floats = news * math.exp((bisect_right(times, member.traffic.times[-1]) - len(times)) / SPELL)
        return aged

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


def _fallen_steps(model: Model) -> list[str]:
    """The worst first."""
    effects = passing_effects(model).tolist()
    rows = model.layout.steps.numbers
    return sorted((s for s in rows if effects[rows[s]] < -LEAST_PASSING), key=lambda s: effects[rows[s]])


def _last_failure(member: Member, step: str) -> float:
    traffic = member.traffic
    outcomes, at = traffic.successes.tobytes(), len(traffic.paths)
    while (at := outcomes.rfind(0, max(len(outcomes) - FAILURES_SOUGHT_IN, 0), at)) >= 0:
        if step in traffic.paths[at]:
            return traffic.times[at]
    return -math.inf
