"""Single changes that would help, and how far each can be trusted."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from trodden_learners.plans.chances import PLACES, gains, weak_steps
from trodden_learners.plans.changes import Change, changed
from trodden_learners.plans.history import History
from trodden_learners.plans.nodes import (
    MAX_LEVELS,
    MAX_NODES,
    Address,
    Group,
    Node,
    Step,
    in_turn,
    node_at,
    steps_of,
    walk,
)

# Advice never takes a step or a checkpoint past this, since tries are seldom independent for longer.
MAX_RETRIES = 3
WEAKEST_STEPS, WEAKEST_GROUPS, STAND_INS = 12, 6, 2
SHORT_SEQUENCE = 10

# Why a change is only a what-if: it leaves out work that the job needs, the task's runs belie its gain,
# or it rests on something that the plan does not tell.
Doubt = Literal["gives_up", "fail_together", "unproven"]


class Option(NamedTuple):
    change: Change
    plan: Node
    doubt: Doubt | None


def fits(plan: Node) -> bool:
    return plan.size <= MAX_NODES and plan.levels <= MAX_LEVELS


class Adviser:
    """`expendable` names the steps that the job can do without."""

    def __init__(self, root: Node, history: History, expendable: Collection[str] = ()) -> None:
        self.root, self._history, self._expendable = root, history, set(expendable)
        self.gain = gains(root)
        self.weak = weak_steps(root, self.gain)
        steps = steps_of(root)
        self._names = {step.name for step in steps}
        self._stubborn = {step.name for step in steps if history.fail_together(step.name, step)}
        groups = [(at, node) for at, node in walk(root) if isinstance(node, Group) and node.success < 1]
        self.weak_groups = sorted(groups, key=lambda pair: -self.gain[pair[0]])

    def options(self) -> list[Option]:
        """The greatest gain first."""
        proposed = dict.fromkeys([*self._for_steps(), *self._for_groups(), *self._reshaping()])
        made = [Option(change, self.made([change]), self.doubt(change)) for change in proposed]
        useful = [
            option
            for option in made
            if fits(option.plan)
            and (
                option.change.kind == "parallel" or round(option.plan.success - self.root.success, PLACES) > 0
            )
        ]
        return sorted(useful, key=lambda option: -round(option.plan.success, PLACES))

    def made(self, changes: Sequence[Change]) -> Node:
        """The plan after these changes, as it would analyse. A change can alter what follows a failure."""
        plan = changed(self.root, changes)
        return self._history.informed(plan) if self._history.later else plan

    def doubt(self, change: Change) -> Doubt | None:
        if change.kind in ("merge", "parallel"):
            return "unproven"
        if change.kind in ("drop", "optional"):
            return None if self._names_in(change) <= self._expendable else "gives_up"
        if change.stand_in is not None:
            [name] = self._names_in(change)
            together = any(self._history.fail_together(name, step) for step in steps_of(change.stand_in))
        else:
            together = bool(self._stubborn and self._stubborn & self._names_in(change))
        return "fail_together" if together else None

    def room(self, change: Change) -> int:
        """The most retries that the change may add."""
        if change.kind == "retry":
            return MAX_RETRIES - node_at(self.root, change.address).retries
        return MAX_RETRIES if change.kind == "checkpoint" else 0

    def another_try(self, address: Address, span: int = 1) -> Iterator[Change]:
        """A retry or a checkpoint, whichever suits the place, if there is room for one."""
        node = node_at(self.root, address)
        if span == 1 and address and node_at(self.root, address[:-1]).kind == "checkpoint":
            return
        own = span == 1 and node.kind in ("step", "checkpoint")
        change = Change("retry" if own else "checkpoint", address, span, 1)
        if self.room(change) > 0:
            yield change

    def tiling(self, address: Address, sequence: Group, length: int) -> Iterator[Change]:
        """Another try for each stretch of a sequence."""
        count = len(sequence.children)
        for first in range(0, count, length) if length < count else ():
            yield from self.another_try((*address, first), min(length, count - first))

    def _names_in(self, change: Change) -> set[str]:
        return {step.name for node in change.covered(self.root) for step in steps_of(node)}

    def _for_steps(self) -> Iterator[Change]:
        spare = [(at, step) for at, step in self.weak if step.name in self._expendable]
        for rank, (address, step) in enumerate(self.weak[:WEAKEST_STEPS]):
            if step.retries < MAX_RETRIES:
                yield Change("retry", address, retries=1)
            if rank == 0 and not step.retries:
                yield Change("redundancy", address)
            for stand_in in self._stand_ins(step):
                yield Change("fallback", address, stand_in=stand_in)
        for address, _ in [*self.weak[:1], *spare[:WEAKEST_STEPS]]:
            parent = node_at(self.root, address[:-1])
            if parent.kind in ("sequence", "all") and len(parent.children) > 1:
                yield Change("optional", address)
                yield Change("drop", address)

    def _stand_ins(self, step: Step) -> list[Node]:
        tools, later = self._history.tools, self._history.later
        usable = [
            later.after(step, later.applied(in_turn([Step(name, learned=tools[name]) for name in path])))
            for path in self._history.stand_ins.get(step.name, ())
            if all(name in tools and name not in self._names for name in path)
        ]
        return sorted(usable, key=lambda node: -node.success)[:STAND_INS]

    def _for_groups(self) -> Iterator[Change]:
        for address, group in self.weak_groups[:WEAKEST_GROUPS]:
            yield from self.another_try(address)
            if group.kind == "sequence":
                for pieces in (2, 3):
                    if (length := math.ceil(len(group.children) / pieces)) > 1:
                        yield from filter(self._is_tight, self.tiling(address, group, length))

    def short_stretches(self) -> Iterator[Change]:
        """A checkpoint round each stretch of the weakest short sequences: too many to list as advice."""
        for address, group in self.weak_groups[:WEAKEST_GROUPS]:
            if group.kind == "sequence" and (count := len(group.children)) <= SHORT_SEQUENCE:
                for first, last in combinations(range(count), 2):
                    if last - first + 1 < count:
                        yield from filter(
                            self._is_tight, self.another_try((*address, first), last - first + 1)
                        )

    def _is_tight(self, change: Change) -> bool:
        """A stretch need not begin or end with what cannot fail."""
        covered = change.covered(self.root)
        return max(covered[0].success, covered[-1].success) < 1

    def _reshaping(self) -> Iterator[Change]:
        """The neighbours that would gain most by merging, and those that would save most side by side."""
        pairs = [
            ((*address, index), first, second)
            for address, node in walk(self.root)
            if node.kind == "sequence"
            for index, (first, second) in enumerate(pairwise(node.children))
            if isinstance(first, Step) and isinstance(second, Step)
        ]
        if pairs:
            weakest = max(pairs, key=lambda p: min(self.gain[p[0]], self.gain[*p[0][:-1], p[0][-1] + 1]))
            yield Change("merge", weakest[0], 2)
            saved = {at: min(a.known_latency_ms or 0, b.known_latency_ms or 0) for at, a, b in pairs}
            if saved[slowest := max(saved, key=saved.__getitem__)]:
                yield Change("parallel", slowest, 2)
