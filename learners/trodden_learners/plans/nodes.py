"""A plan as a tree. Nodes never change, so a revised plan shares its untouched parts and their figures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

from trodden_learners.core.memo import cached_property

# Groups within groups, and steps and groups together.
MAX_LEVELS = 64
MAX_NODES = 1000

GroupKind = Literal["sequence", "all", "fallback", "any", "branch", "checkpoint", "optional"]
# Which child to take at each level, from the root.
Address = tuple[int, ...]


class Learned(NamedTuple):
    """What a task knows of a tool. The counts may hold shares of failures that named no step."""

    worked: float
    failed: float
    cost: float | None = None
    latency_ms: float | None = None
    # Its chance over its whole record, where it has got worse and the counts are of its latest calls.
    usual: float | None = None
    # Whether it is of tries that followed a failure.
    after_failure: bool = False

    @property
    def belief(self) -> tuple[float, float]:
        """The Beta parameters, from Jeffreys' prior."""
        return self.worked + 0.5, self.failed + 0.5

    def with_belief(self, alpha: float, beta: float) -> "Learned":
        return self._replace(worked=alpha - 0.5, failed=beta - 0.5)

    @property
    def chance(self) -> float:
        return self.belief[0] / sum(self.belief)


def in_any_try(chance: Any, retries: int, again: Any = None) -> Any:
    """`again` is the chance of a try that follows a failed one. None, here and below, is independence."""
    return 1 - (1 - chance) * (1 - (chance if again is None else again)) ** retries if retries else chance


def tries_begun(chance: float, retries: int, again: float | None) -> list[float]:
    """The chance that each try is needed."""
    miss = 1 - (chance if again is None else again)
    return [1.0, *((1 - chance) * miss**failures for failures in range(retries))]


@dataclass(frozen=True, eq=False)
class Step:
    """Its fields are what the plan says. `learned` stands in for `p`, `cost` and `latency_ms`."""

    name: str
    p: float | None = None
    retries: int = 0
    cost: float | None = None
    latency_ms: float | None = None
    record_error_rate: float = 0.0
    amplification: float = 1.0
    needs: tuple[str, ...] = ()
    # None passes on every constraint that it is given.
    passes: tuple[str, ...] | None = None
    learned: Learned | None = None
    # How it has done when tried again after failing.
    again: Learned | None = None

    kind: ClassVar[Literal["step"]] = "step"
    children: ClassVar[tuple[()]] = ()
    size: ClassVar[int] = 1
    levels: ClassVar[int] = 0

    @property
    def chance(self) -> float:
        """Of one try."""
        if self.p is not None:
            return self.p
        if self.learned is None:
            raise ValueError(f"step {self.name!r} has no chance of success")
        return self.learned.chance

    @property
    def chance_again(self) -> float | None:
        return self.again.chance if self.again and self.p is None else None

    @cached_property
    def success(self) -> float:
        return float(in_any_try(self.chance, self.retries, self.chance_again))

    @property
    def success_again(self) -> float | None:
        return self.chance_again and in_any_try(self.chance_again, self.retries)

    @property
    def tries(self) -> list[float]:
        return tries_begun(self.chance, self.retries, self.chance_again)

    def once_failed(self) -> "Step":
        return replace(self, learned=self.again or self.learned)

    @property
    def known_cost(self) -> float | None:
        return self.learned.cost if self.cost is None and self.learned else self.cost

    @property
    def known_latency_ms(self) -> float | None:
        return self.learned.latency_ms if self.latency_ms is None and self.learned else self.latency_ms


@dataclass(frozen=True, eq=False)
class Group:
    kind: GroupKind
    children: tuple["Node", ...]
    # A checkpoint's.
    retries: int = 0
    # A branch's: the chance that its condition is judged rightly, and how often each child is taken.
    p: float = 1.0
    shares: tuple[float, ...] = ()

    def combine(self, parts: Sequence[Any], again: Any = None) -> Any:
        """The chance of success from the children's, which are numbers or arrays of draws.

        A fallback's later children already have their chances given that the earlier failed.
        `again` is for a checkpoint: its child's chance once that has failed.
        """
        match self.kind:
            case "sequence" | "all":
                return math.prod(parts)
            case "fallback" | "any":
                return 1 - math.prod([1 - part for part in parts])
            case "branch":
                taken = sum(share * part for share, part in zip(self.shares, parts, strict=True))
                return self.p * taken / sum(self.shares)
            case "checkpoint":
                return in_any_try(parts[0], self.retries, again)
            case "optional":
                return 1.0

    def combine_again(self, parts: Sequence[Any], agains: Sequence[Any]) -> Any:
        """The chance of success once the group has failed, from the children's at first and once failed."""
        if all(again is None for again in agains):
            return None
        agains = [part if again is None else again for part, again in zip(parts, agains, strict=True)]
        if self.kind not in ("sequence", "all"):
            return self.combine(agains)
        # Only the child that failed is any less likely to work, so each is weighed by its share of failures.
        so_far, so_far_again = parts[0], agains[0]
        for part, again in zip(parts[1:], agains[1:], strict=True):
            earlier, here = 1 - so_far, so_far * (1 - part)
            so_far_again = (earlier * so_far_again * part + here * so_far * again) / (earlier + here + 1e-300)
            so_far = so_far * part
        return so_far_again

    @cached_property
    def parts(self) -> list[float]:
        return [child.success for child in self.children]

    @cached_property
    def success(self) -> float:
        return float(self.combine(self.parts, self.children[0].success_again if self.retries else None))

    @cached_property
    def agains(self) -> list[float | None]:
        return [child.success_again for child in self.children]

    @cached_property
    def success_again(self) -> float | None:
        again: float | None = self.combine_again(self.parts, self.agains)
        return again

    @cached_property
    def size(self) -> int:
        return 1 + sum([child.size for child in self.children])

    @cached_property
    def levels(self) -> int:
        return 1 + max([child.levels for child in self.children])

    def starts(self) -> list[float]:
        """How often each child is begun, for one run of the group."""
        match self.kind:
            case "sequence":
                return _running_product(self.parts)
            case "fallback":
                return _running_product([1 - part for part in self.parts])
            case "branch":
                total = sum(self.shares)
                return [share / total for share in self.shares]
            case "checkpoint":
                return [sum(tries_begun(self.parts[0], self.retries, self.agains[0]))]
            case _:
                return [1.0] * len(self.children)

    def winners(self) -> list[float]:
        """Where one child gives the result: each one's share of the group's successes.

        Of several that work side by side, the first listed counts.
        """
        tried = self.starts() if self.kind == "branch" else _running_product([1 - p for p in self.parts])
        weights = [start * part for start, part in zip(tried, self.parts, strict=True)]
        total = sum(weights)
        return [weight / total if total else 1 / len(weights) for weight in weights]


Node = Step | Group


def _running_product(factors: Sequence[float]) -> list[float]:
    products = [1.0]
    for factor in factors[:-1]:
        products.append(products[-1] * factor)
    return products


def in_turn(nodes: Sequence[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Group("sequence", tuple(nodes))


def walk(root: Node) -> Iterator[tuple[Address, Node]]:
    """In the order in which the plan is written."""
    waiting: list[tuple[Address, Node]] = [((), root)]
    while waiting:
        address, node = waiting.pop()
        yield address, node
        waiting += reversed([((*address, index), child) for index, child in enumerate(node.children)])


def steps_of(root: Node) -> list[Step]:
    return [node for _, node in walk(root) if isinstance(node, Step)]


def node_at(root: Node, address: Address) -> Node:
    for index in address:
        children: Sequence[Node] = root.children
        root = children[index]
    return root


def informed(node: Node, tools: Mapping[str, Learned]) -> Node:
    """The same plan, with what has been learned of its steps."""
    if isinstance(node, Step):
        return replace(node, learned=tools.get(node.name))
    return replace(node, children=tuple(informed(child, tools) for child in node.children))
