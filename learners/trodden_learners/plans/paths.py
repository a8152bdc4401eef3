"""A plan that is a path which the task has run takes that path's own chance, shared out among its steps.

Steps' figures alone would miss it: a failure that names no step is blamed on them all, and so on every other
path that uses them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Path
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.plans.nodes import Learned, Node, Step, walk

# Where the two figures differ by under a point, and by far less than their doubt, the steps keep those that
# the task's list of steps shows.
SAME, SAME_SHARE = 0.01, 0.1


def _taken(node: Node) -> Sequence[Node]:
    """The children that run when nothing fails."""
    return node.children[:1] if node.kind in ("fallback", "any") else node.children


def main_line(plan: Node) -> Path:
    return tuple(step.name for step in main_steps(plan))


def main_steps(plan: Node) -> list[Step]:
    """The steps that run when nothing fails. Empty for a plan that branches."""

    def steps(node: Node) -> Iterator[Step]:
        if isinstance(node, Step):
            yield node
        for child in _taken(node):
            yield from steps(child)

    return [] if any(node.kind == "branch" for _, node in walk(plan)) else list(steps(plan))


def along_main_line(plan: Node, steps: Iterator[Step]) -> Node:
    """The same plan, with these in the places of its main steps."""
    if isinstance(plan, Step):
        return next(steps)
    taken = [along_main_line(child, steps) for child in _taken(plan)]
    return replace(plan, children=(*taken, *plan.children[len(taken) :]))


def apportioned(
    record: TrackRecord, path: Path, estimate: Estimate, tools: Mapping[str, Learned]
) -> list[Learned] | None:
    """A belief for each step, whose product is the path's: Beta(a, b + c) is Beta(a + c, b) × Beta(a, c).

    None for a path never run, or one whose runs may get past a failed step, as those of a plan do not.
    """
    tally, steps = record.evidence.paths.get(path), record.evidence.steps
    if (
        tally is None
        or not tally.runs
        or any(s not in steps or steps[s].fatal < steps[s].failures for s in path)
    ):
        return None
    gap = abs(math.prod(tools[step].chance for step in path) - estimate.mean)
    if gap < min(SAME, SAME_SHARE * (estimate.high - estimate.low)):
        return None
    fall = record.degradation(path)
    weight = (tally.runs if fall is None else fall.runs) + 1
    stops = [0 if fall else tally.stops.get(position, 0) for position in range(len(path))]
    return shared_out(estimate.mean, weight, [tools[step] for step in path], stops)


def shared_out(mean: float, weight: float, steps: Sequence[Learned], stops: Sequence[int]) -> list[Learned]:
    """`weight` is how many runs the mean is worth, and `stops` how many of them each step is known to end."""
    # The failures that the path's own runs do not place go by how often each step fails anywhere.
    unplaced = max((1 - mean) * weight - sum(stops), 0.5)
    risks = [1 - step.chance for step in steps]
    shares = [stopped + unplaced * risk / sum(risks) for stopped, risk in zip(stops, risks, strict=True)]
    beliefs, reached = [], float(weight)
    for step, share in zip(steps, shares, strict=True):
        failed = (1 - mean) * weight * share / sum(shares)
        reached -= failed
        beliefs.append(step.with_belief(reached, failed))
    return beliefs
