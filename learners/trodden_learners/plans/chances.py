"""How sure the chance of success is, and which parts of a plan hold it down."""

import hashlib
from typing import Any

import numpy as np

from trodden_learners.core.run import Floats
from trodden_learners.plans.nodes import Address, Group, Learned, Node, Step, in_any_try, walk

DRAWS = 4000
# Figures that agree to this many places differ only by rounding.
PLACES = 12


def interval(root: Node) -> tuple[float, float] | None:
    """The 95% interval, or None where every step has its own `p`. A tool is drawn once for all its uses."""
    drawn: dict[tuple[str, Learned], Floats] = {}

    def draw(name: str, learned: Learned) -> Floats:
        if (name, learned) not in drawn:
            drawn[name, learned] = _draws(name, learned)
        return drawn[name, learned]

    def success(node: Node) -> tuple[Any, Any]:
        """At first, and once it has failed."""
        if isinstance(node, Group):
            parts, agains = zip(*map(success, node.children), strict=True)
            return node.combine(parts, agains[0]), node.combine_again(parts, agains)
        if node.p is not None or node.learned is None:
            return node.success, None
        again = node.again and draw(node.name, node.again)
        first = in_any_try(draw(node.name, node.learned), node.retries, again)
        return first, None if again is None else in_any_try(again, node.retries)

    draws, _ = success(root)
    if not drawn:
        return None
    low, high = np.quantile(draws, [0.025, 0.975])
    return min(float(low), root.success), max(float(high), root.success)


def _draws(name: str, learned: Learned) -> Floats:
    # Seeded by the name, so that every worker agrees, and a revised plan has the interval promised.
    seed = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
    return np.random.default_rng(seed + learned.after_failure).beta(*learned.belief, DRAWS)


def gains(root: Node) -> dict[Address, float]:
    """For each node, how much likelier the plan would be to work if that node never failed."""
    found = {}

    def visit(node: Node, address: Address, above: list[Group]) -> None:
        success, again = 1.0, None
        for group, index in zip(reversed(above), reversed(address), strict=True):
            parts, agains = group.parts.copy(), group.agains.copy()
            parts[index], agains[index] = success, again
            success, again = group.combine(parts, again), group.combine_again(parts, agains)
        found[address] = max(round(success - root.success, PLACES), 0.0)
        if isinstance(node, Group):
            for index, child in enumerate(node.children):
                visit(child, (*address, index), [*above, node])

    visit(root, (), [])
    return found


def weak_steps(root: Node, gain: dict[Address, float]) -> list[tuple[Address, Step]]:
    """The steps that can fail, the one whose mending would gain most first."""
    steps = [(at, node) for at, node in walk(root) if isinstance(node, Step) and node.success < 1]
    return sorted(steps, key=lambda pair: (-gain[pair[0]], pair[1].success))
