"""Changes to a plan. Each names its place in the plan as given, so several can be made at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from trodden_learners.plans.nodes import Address, Group, Node, Step, in_turn, node_at

ChangeKind = Literal["retry", "redundancy", "fallback", "checkpoint", "optional", "drop", "merge", "parallel"]
# Of several changes to one node, the earlier is made first, and so ends up inside the later.
_ORDER = ("retry", "redundancy", "fallback", "checkpoint", "optional", "drop", "merge", "parallel")
MAX_NAME = 200


class Change(NamedTuple):
    kind: ChangeKind
    address: Address
    # How many neighbours in a sequence it covers, from `address` on.
    span: int = 1
    # How many retries it adds.
    retries: int = 0
    stand_in: Node | None = None

    def covered(self, root: Node) -> Sequence[Node]:
        if not self.address:
            return [root]
        first = self.address[-1]
        return node_at(root, self.address[:-1]).children[first : first + self.span]

    def clashes_with(self, other: "Change") -> bool:
        if self.span == 1 or other.span == 1:
            return self[:3] == other[:3]
        first, second = self.address[-1], other.address[-1]
        siblings = self.address[:-1] == other.address[:-1]
        return siblings and first < second + other.span and second < first + self.span


def changed(root: Node, changes: Sequence[Change]) -> Node:
    return _rebuilt(root, 0, changes)[0]


def _rebuilt(node: Node, depth: int, changes: Sequence[Change]) -> list[Node]:
    """What takes the node's place, which is nothing if it is dropped."""
    own, stretches, below = [], [], defaultdict(list)
    for change in changes:
        if len(change.address) == depth:
            own.append(change)
        elif len(change.address) == depth + 1 and change.span > 1:
            stretches.append(change)
        else:
            below[change.address[depth]].append(change)
    if isinstance(node, Group) and (below or stretches):
        children = list(node.children)
        # From the end, so that the places of earlier children hold.
        for index in sorted(below, reverse=True):
            children[index : index + 1] = _rebuilt(children[index], depth + 1, below[index])
        for change in sorted(stretches, key=lambda change: -change.address[-1]):
            stretch = slice(change.address[-1], change.address[-1] + change.span)
            children[stretch] = _made(change, children[stretch])
        node = Group(node.kind, tuple(children), node.retries, node.p, node.shares)
    nodes = [node]
    for change in sorted(own, key=lambda change: _ORDER.index(change.kind)):
        nodes = _made(change, nodes)
    return nodes


def _made(change: Change, nodes: list[Node]) -> list[Node]:
    node = in_turn(nodes)
    match change.kind:
        case "retry":
            return [replace(node, retries=node.retries + change.retries)]
        case "redundancy":
            return [Group("any", (node, node.once_failed() if isinstance(node, Step) else node))]
        case "fallback":
            return [Group("fallback", (node, change.stand_in or node))]
        case "checkpoint":
            return [Group("checkpoint", (node,), change.retries)]
        case "optional":
            return [Group("optional", (node,))]
        case "parallel":
            return [Group("all", tuple(nodes))]
        case "merge":
            return [_merged([step for step in nodes if isinstance(step, Step)])]
        case "drop":
            return []


def _merged(steps: list[Step]) -> Step:
    """One call that does the work of two, taken to be as reliable as the weaker."""
    first, second = steps

    def added(a: float | None, b: float | None) -> float | None:
        return None if a is None or b is None else a + b

    passes = first.passes if second.passes is None else second.passes
    return Step(
        f"{first.name}+{second.name}"[:MAX_NAME],
        min(first.success, second.success),
        cost=added(first.known_cost, second.known_cost),
        latency_ms=added(first.known_latency_ms, second.known_latency_ms),
        record_error_rate=1 - (1 - first.record_error_rate) * (1 - second.record_error_rate),
        amplification=max(first.amplification, second.amplification),
        needs=tuple(dict.fromkeys(first.needs + second.needs)),
        passes=passes,
    )
