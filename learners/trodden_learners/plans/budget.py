"""A budget is the highest acceptable chance of failure."""

import math
from typing import NamedTuple

from trodden_learners.plans.nodes import Node, Step

# More steps than this are as good as any number.
COUNTLESS = 10**9


class Allowance(NamedTuple):
    # As many steps of this chance would be as reliable as the plan.
    step_success: float
    # None for any number.
    max_steps: int | None
    step_success_needed: float


def within(success: float, budget: float) -> bool:
    """A plan exactly at its budget is within it, whichever way the arithmetic rounded."""
    return 1 - success <= budget * (1 + 1e-9) + 1e-15


def required_steps(node: Node) -> int:
    """How many steps must all work, by the longest way through."""
    if isinstance(node, Step):
        return 1
    if node.kind == "optional":
        return 0
    counts = [required_steps(child) for child in node.children]
    return sum(counts) if node.kind in ("sequence", "all") else max(counts)


def max_steps(step_success: float, budget: float) -> int | None:
    """⌊ln(1 − budget) ÷ ln p⌋"""
    if budget >= 1 or step_success >= 1:
        return None
    if step_success <= 0:
        return 0
    steps = math.floor(math.log1p(-budget) / math.log(step_success) + 1e-9)
    return steps if steps < COUNTLESS else None


def allowance(root: Node, budget: float) -> Allowance:
    steps = max(required_steps(root), 1)
    typical = root.success ** (1 / steps)
    return Allowance(typical, max_steps(typical, budget), (1 - budget) ** (1 / steps))
