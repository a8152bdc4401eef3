"""How whole the result is, given that optional parts may be lost."""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

from trodden_learners.plans.nodes import Node, Step

SEVERAL = 2
# Chances, given success, by how many optional parts were lost (up to SEVERAL) and whether any was kept.
Results = dict[tuple[int, bool], float]


class Levels(NamedTuple):
    """These add up to 1."""

    full: float
    degraded: float
    # Several optional parts were lost and none was kept.
    minimal: float
    failed: float


def levels(root: Node) -> Levels:
    full = degraded = minimal = 0.0
    for (lost, kept), share in _results(root).items():
        chance = share * root.success
        if not lost:
            full += chance
        elif lost == SEVERAL and not kept:
            minimal += chance
        else:
            degraded += chance
    return Levels(full, degraded, minimal, 1 - root.success)


def _results(node: Node) -> Results:
    if isinstance(node, Step):
        return {(0, False): 1.0}
    parts = [_results(child) for child in node.children]
    if node.kind in ("sequence", "all"):
        return reduce(_both, parts)
    if node.kind == "optional":
        return _both(parts[0], {(0, True): node.parts[0]}) | {(1, False): 1 - node.parts[0]}
    mixed: Results = defaultdict(float)
    for weight, part in zip(node.winners(), parts, strict=True):
        for result, share in part.items():
            mixed[result] += weight * share
    return mixed


def _both(first: Results, second: Results) -> Results:
    joined: Results = defaultdict(float)
    for (lost, kept), share in first.items():
        for (also_lost, also_kept), other_share in second.items():
            joined[min(lost + also_lost, SEVERAL), kept or also_kept] += share * other_share
    return joined
