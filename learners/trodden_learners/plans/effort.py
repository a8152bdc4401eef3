"""What a run spends, and how much of that a failure throws away."""

from collections.abc import Iterable
from typing import NamedTuple

from trodden_learners.plans.nodes import Node, Step
from trodden_learners.plans.timing import Clock


class Effort(NamedTuple):
    """A cost or a latency that is not known counts as 0 here."""

    calls: float = 0.0
    cost: float = 0.0
    latency_ms: float = 0.0


def _total(weighted: Iterable[tuple[float, Effort]]) -> Effort:
    calls = cost = latency = 0.0
    for weight, effort in weighted:
        calls += weight * effort.calls
        cost += weight * effort.cost
        latency += weight * effort.latency_ms
    return Effort(calls, cost, latency)


def _one_try(step: Step) -> Effort:
    return Effort(1.0, step.known_cost or 0.0, step.known_latency_ms or 0.0)


class Meter:
    """Means over all runs, failed ones too. Work side by side is paid for to its end."""

    def __init__(self, timed: bool = True) -> None:
        # Without a clock, the latency of work side by side is added up, which is quick and too high.
        self._clock = Clock() if timed else None
        self._known: dict[Node, Effort] = {}

    def effort(self, node: Node) -> Effort:
        if node not in self._known:
            if isinstance(node, Step):
                effort = _total([(sum(node.tries), _one_try(node))])
            elif node.retries and node.agains[0] is not None:
                [part], [tries] = node.children, node.starts()
                effort = _total([(1, self.effort(part)), (tries - 1, self._effort_again(part))])
            else:
                effort = _total(zip(node.starts(), map(self.effort, node.children), strict=True))
                if self._clock and node.kind in ("all", "any") and effort.latency_ms:
                    effort = effort._replace(latency_ms=self._clock.timing(node).mean)
            self._known[node] = effort
        return self._known[node]

    def _effort_again(self, node: Node) -> Effort:
        """Of a try that follows a failed one. A sequence then tends to stop where it did before."""
        if isinstance(node, Step):
            return self.effort(node.once_failed())
        if node.kind != "sequence" or node.success_again is None or node.success == 1:
            return self.effort(node)
        # Over the children so far: the share of failures that they end, and the chance that a later try
        # gets past them, summed over those failures.
        spent, failed, gets_past = [], 0.0, 0.0
        for child, reached in zip(node.children, node.starts(), strict=True):
            here = reached * (1 - child.success) / (1 - node.success)
            spent.append((gets_past + (1 - failed - here) * reached, self.effort(child)))
            spent.append((here * reached, self._effort_again(child)))
            again = child.success if child.success_again is None else child.success_again
            failed, gets_past = failed + here, gets_past * child.success + here * reached * again
        return _total(spent)

    def rework(self, root: Node) -> Effort:
        """The mean work lost by a failure: from the last checkpoint up to and including what failed.

        Sequences, branches and checkpoints are looked into. Any other group fails as one piece.
        """
        failures: list[tuple[float, Effort]] = []

        def visit(node: Node, starts: float, unsaved: Effort) -> Effort:
            if isinstance(node, Step) or node.kind not in ("sequence", "branch", "checkpoint"):
                own = _one_try(node) if isinstance(node, Step) else self.effort(node)
                unsaved = _total([(1, unsaved), (1, own)])
                failures.append((starts * (1 - node.success), unsaved))
                return unsaved
            children = list(zip(node.children, node.starts(), strict=True))
            if node.kind == "checkpoint":
                visit(node.children[0], starts * children[0][1], Effort())
                return Effort()
            if node.kind == "sequence":
                for child, reached in children:
                    unsaved = visit(child, starts * reached, unsaved)
                return unsaved
            ends = [visit(child, starts * share, unsaved) for child, share in children]
            unsaved = _total(zip(node.winners(), ends, strict=True))
            misjudged = (1 - node.p) * sum(share * child.success for child, share in children)
            failures.append((starts * misjudged, unsaved))
            return unsaved

        visit(root, 1.0, Effort())
        total = sum(weight for weight, _ in failures)
        return _total((weight / total, lost) for weight, lost in failures) if total else Effort()


Names = tuple[str, ...]


def longest_segment(root: Node) -> Names:
    """The most steps that can run one after another with no checkpoint begun or ended between them."""
    longest: Names = ()

    def visit(node: Node, unsaved: Names) -> Names:
        nonlocal longest
        if isinstance(node, Step):
            unsaved = (*unsaved, node.name)
            longest = max(longest, unsaved, key=len)
        elif node.kind == "checkpoint":
            visit(node.children[0], ())
            unsaved = ()
        elif node.kind == "sequence":
            for child in node.children:
                unsaved = visit(child, unsaved)
        else:
            unsaved = max([visit(child, unsaved) for child in node.children], key=len)
        return unsaved

    visit(root, ())
    return longest
