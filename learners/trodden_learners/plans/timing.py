"""How long a node takes, as a distribution. A mean will not do for work side by side, where the slowest
or the first to succeed decides."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from trodden_learners.core.run import Floats
from trodden_learners.plans.nodes import Node, Step

# With more distinct times than this, neighbours are merged at their mean.
MAX_TIMES = 32


class Spread(NamedTuple):
    times: Floats
    chances: Floats

    def scaled(self, factor: float) -> "Spread":
        return Spread(self.times, self.chances * factor)


class Timing(NamedTuple):
    """The chances of its two parts add up to 1."""

    worked: Spread
    failed: Spread

    @property
    def mean(self) -> float:
        return sum(float(spread.times @ spread.chances) for spread in self)


NEVER = Spread(np.zeros(0), np.zeros(0))


def _pooled(*spreads: Spread) -> Spread:
    times = np.concatenate([spread.times for spread in spreads])
    chances = np.concatenate([spread.chances for spread in spreads])
    if len(times) <= MAX_TIMES:
        return Spread(times, chances)
    distinct, bins = np.unique(times, return_inverse=True)
    if len(distinct) > MAX_TIMES:
        # Bins of equal steps in the cube root of density keep both the bulk and a long tail sharp.
        own = np.bincount(bins, chances)
        reach = np.cumsum(np.cbrt((own[1:] + own[:-1]) * np.diff(distinct) ** 2))
        bins = (np.append(0, reach / (reach[-1] or 1)) * (MAX_TIMES - 1)).astype(np.intp)[bins]
    mass = np.asarray(np.bincount(bins, chances), dtype=np.float64)
    kept = mass > 1e-200
    return Spread(np.bincount(bins, chances * times)[kept] / mass[kept], mass[kept])


def _paired(first: Spread, second: Spread, time: np.ufunc) -> Spread:
    chances = np.multiply.outer(first.chances, second.chances)
    return Spread(time.outer(first.times, second.times).ravel(), chances.ravel())


def _sequence(a: Timing, b: Timing) -> Timing:
    worked, failed = (_paired(a.worked, end, np.add) for end in b)
    return Timing(_pooled(worked), _pooled(a.failed, failed))


def _fallback(a: Timing, b: Timing) -> Timing:
    worked, failed = (_paired(a.failed, end, np.add) for end in b)
    return Timing(_pooled(a.worked, worked), _pooled(failed))


def _all(a: Timing, b: Timing) -> Timing:
    worked, *failed = (_paired(first, second, np.maximum) for first in a for second in b)
    return Timing(_pooled(worked), _pooled(*failed))


def _any(a: Timing, b: Timing) -> Timing:
    alone = a.worked.scaled(float(b.failed.chances.sum())), b.worked.scaled(float(a.failed.chances.sum()))
    worked = _pooled(_paired(a.worked, b.worked, np.minimum), *alone)
    return Timing(worked, _pooled(_paired(a.failed, b.failed, np.maximum)))


_JOINS: dict[str, Callable[[Timing, Timing], Timing]] = {
    "sequence": _sequence,
    "fallback": _fallback,
    "all": _all,
    "any": _any,
}


def _normalised(timing: Timing) -> Timing:
    """Each join multiplies totals, so nested retries would raise a rounding error to a vast power."""
    total = sum(float(spread.chances.sum()) for spread in timing)
    return Timing(*(spread.scaled(1 / total) for spread in timing))


def _step(step: Step) -> Timing:
    times = np.arange(1.0, step.retries + 2) * (step.known_latency_ms or 0.0)
    chances = [step.chance, *[step.chance_again or step.chance] * step.retries]
    worked = Spread(times, np.multiply(step.tries, chances))
    return Timing(_pooled(worked), Spread(times[-1:], np.array([1 - step.success])))


class Clock:
    """Remembers what it has worked out, since revised plans share most of their nodes."""

    def __init__(self) -> None:
        self._timed: dict[Node, Timing] = {}
        self._known: dict[tuple[str, tuple[Node, ...]], Timing] = {}

    def timing(self, root: Node) -> Timing:
        # Children first: 64 levels of halving would run out of stack.
        for node in reversed(list(self._untimed(root))):
            self._timed[node] = self._work_out(node)
        return self._timed[root]

    def _untimed(self, node: Node) -> Iterator[Node]:
        if node not in self._timed:
            yield node
            for child in node.children:
                yield from self._untimed(child)

    def _work_out(self, node: Node) -> Timing:
        if isinstance(node, Step):
            return _step(node)
        if node.kind == "checkpoint" and (again := node.agains[0]) is not None and 0 < node.parts[0] < 1:
            first, part = self._timed[node.children[0]], node.parts[0]
            later = Timing(first.worked.scaled(again / part), first.failed.scaled((1 - again) / (1 - part)))
            return _normalised(reduce(_fallback, [later] * node.retries, first))
        if node.kind == "checkpoint":
            return self._joined("fallback", node.children * (node.retries + 1))
        if node.kind == "optional":
            return Timing(_pooled(*self._timed[node.children[0]]), NEVER)
        if node.kind != "branch":
            return self._joined(node.kind, node.children)
        ways = [self._timed[child] for child in node.children]
        worked, failed = (
            _pooled(*(end.scaled(share) for end, share in zip(ends, node.starts(), strict=True)))
            for ends in zip(*ways, strict=True)
        )
        return Timing(worked.scaled(node.p), _pooled(failed, worked.scaled(1 - node.p)))

    def _joined(self, kind: str, nodes: tuple[Node, ...]) -> Timing:
        """By halves, so that equal tries and untouched stretches are worked out once."""
        if len(nodes) == 1:
            return self._timed[nodes[0]]
        if (kind, nodes) not in self._known:
            middle = len(nodes) // 2
            halves = self._joined(kind, nodes[:middle]), self._joined(kind, nodes[middle:])
            self._known[kind, nodes] = _normalised(_JOINS[kind](*halves))
        return self._known[kind, nodes]
