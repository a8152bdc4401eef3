"""What goes wrong in runs that succeed: records are spoilt, and the user's constraints are forgotten.

Both are a share of something that each step is handed and hands on, so one walk serves both.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trodden_learners.plans.nodes import Address, Node, Step, steps_of


class Handoff(NamedTuple):
    address: Address
    step: Step
    given: float
    left: float


class Loss(NamedTuple):
    constraint: str
    # The step that does not pass it on, and the later steps that need it.
    lost_at: Handoff
    needed_by: list[Handoff]


class _Share(NamedTuple):
    amount: float = 0.0
    # The latest step that raised it.
    source: Handoff | None = None


def _follow(
    root: Node, through: Callable[[Step, float], float], merge: Callable[[float, Sequence[float]], float]
) -> tuple[float, list[tuple[Handoff, Handoff | None]]]:
    """The share at the end, and each step's handoff with the source of what it was given."""
    handoffs = []

    def visit(node: Node, address: Address, given: _Share) -> _Share:
        if isinstance(node, Step):
            handoff = Handoff(address, node, given.amount, through(node, given.amount))
            handoffs.append((handoff, given.source))
            return _Share(handoff.left, handoff if handoff.left > given.amount + 1e-12 else given.source)
        if node.kind == "sequence":
            for index, child in enumerate(node.children):
                given = visit(child, (*address, index), given)
            return given
        ends = [visit(child, (*address, index), given) for index, child in enumerate(node.children)]
        amounts = [end.amount for end in ends]
        if node.kind == "all":
            amount = merge(given.amount, amounts)
        elif node.kind == "optional":
            amount = node.parts[0] * amounts[0] + (1 - node.parts[0]) * given.amount
        else:
            amount = sum(weight * own for weight, own in zip(node.winners(), amounts, strict=True))
        if abs(amount - given.amount) < 1e-12:
            return given
        return _Share(min(amount, 1.0), max(ends, key=lambda end: end.amount).source)

    return visit(root, (), _Share()).amount, handoffs


def wrong_records(root: Node, amplified: bool = True) -> tuple[float, list[Handoff]]:
    """The share of records that end wrong, and each step's part in that."""

    def through(step: Step, wrong: float) -> float:
        spread = min(wrong * step.amplification, 1.0) if amplified else wrong
        return spread + (1 - spread) * step.record_error_rate

    def merge(given: float, ends: Sequence[float]) -> float:
        # A record is wrong if any side leaves it wrong. What they were all given counts once.
        right = 1 - min(given, max(ends))
        return 1 - right * math.prod(min((1 - end) / right, 1.0) for end in ends) if right else 1.0

    wrong, handoffs = _follow(root, through, merge)
    return wrong, [handoff for handoff, _ in handoffs]


def constraints_of(root: Node) -> list[str]:
    return list(dict.fromkeys(name for s in steps_of(root) for name in (*s.needs, *(s.passes or ()))))


def losses(root: Node, constraint: str) -> list[Loss]:
    """Where a constraint, which the plan begins with, is lost before a step that needs it."""

    def through(step: Step, missing: float) -> float:
        return missing if step.passes is None or constraint in step.passes else 1.0

    def merge(given: float, ends: Sequence[float]) -> float:
        # It survives if any side hands it on.
        had = 1 - given
        return given + had * math.prod((end - given) / had for end in ends) if had else 1.0

    found: dict[Address, Loss] = {}
    for handoff, source in _follow(root, through, merge)[1]:
        if source is not None and constraint in handoff.step.needs:
            found.setdefault(source.address, Loss(constraint, source, [])).needed_by.append(handoff)
    return list(found.values())
