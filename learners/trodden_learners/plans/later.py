"""What a task's later attempts say of a plan's retries and fallbacks, which then need not be independent.

Where both sides are paths that were tried one after the other, the figure is the track record's, as in a
recommendation. Otherwise it comes from the step that failed, and the step that was tried in its place.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from trodden_learners.core.run import EDGE, Attempt, Path, Run
from trodden_learners.models.shortlist import merit_of
from trodden_learners.models.track_record import FIRST_ATTEMPT_RUNS, TrackRecord
from trodden_learners.plans.nodes import Group, Learned, Node, Step, steps_of, walk
from trodden_learners.plans.paths import along_main_line, main_line, main_steps, shared_out

Pair = tuple[str, str]
# Stands for a failed path that the other was never seen to follow.
ANY_OTHER = (EDGE,)
# Of those before a fallback. It bounds the time that a very wide one takes.
MAX_FAILURES_WEIGHED = 10


class Sequel(NamedTuple):
    """How a step or a path did when it was tried after another had failed."""

    tries: int
    failures: int

    @property
    def merit(self) -> float:
        return merit_of(self.tries, self.tries - self.failures)

    @property
    def weight(self) -> float:
        return self.tries + FIRST_ATTEMPT_RUNS


# By (the path that failed, the path tried later): the counts, and the record's chance.
PathSequels = Mapping[tuple[Path, Path], tuple[Sequel, float]]


def path_sequels(record: TrackRecord, names: Collection[str]) -> PathSequels:
    """For failed paths that are made of these steps."""
    evidence = record.evidence
    tallies = {pair: tally for pair, tally in evidence.after.items() if all(s in names for s in pair[0])}
    tallies |= {(ANY_OTHER, path): tally for path, tally in evidence.later.paths.items() if tally.runs}
    return {
        (failed, path): (
            Sequel(tally.runs, tally.runs - tally.successes),
            record.estimate_after([Attempt(failed)], path).mean,
        )
        for (failed, path), tally in tallies.items()
        if failed and path
    }


def step_sequels(runs: Iterable[Run]) -> dict[Pair, Sequel]:
    """By (the step that ended an attempt, the step that a later attempt had in its place)."""
    tries: Counter[Pair] = Counter()
    failures: Counter[Pair] = Counter()
    for run in runs:
        seen = {}
        for path, failed_at, _ in run.tried:
            at = 0 if len(path) == 1 else failed_at
            same_start = at is not None and at < len(run.path) and run.path[:at] == path[:at]
            if at is not None and same_start and (worked := verdict_at(run, at)) is not None:
                seen[path[at], run.path[at]] = worked
        tries.update(seen.keys())
        failures.update(pair for pair, worked in seen.items() if not worked)
    return {pair: Sequel(count, failures[pair]) for pair, count in tries.items()}


def verdict_at(run: Run, position: int) -> bool | None:
    verdict = run.verdicts[position]
    only_suspect = position == run.done == len(run.path) - 1
    return run.success if verdict is None and only_suspect else verdict


@dataclass(frozen=True)
class LaterAttempts:
    paths: PathSequels = field(default_factory=dict)
    steps: Mapping[Pair, Sequel] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.paths or self.steps)

    def applied(self, plan: Node) -> Node:
        """The same plan, whose retries and fallbacks have their chances given the failure before them."""
        return self._retried_whole(self._applied(plan)) if self else plan

    def _applied(self, node: Node) -> Node:
        if isinstance(node, Step):
            return replace(node, again=self._again(node))
        children = [self._applied(child) for child in node.children]
        if node.kind in ("fallback", "any"):
            failed: dict[Path, Node] = {}
            for at, child in enumerate(children):
                children[at] = self._after(failed, child) if failed else child
                if len(failed) < MAX_FAILURES_WEIGHED:
                    failed.setdefault(main_line(child), child)
        return replace(node, children=tuple(children))

    def _again(self, step: Step) -> Learned | None:
        line, in_place = (step.name,), self.steps.get((step.name, step.name))
        seen = self.paths.get((line, line)) or (None if in_place else self.paths.get((ANY_OTHER, line)))
        if seen and step.learned:
            return _following(step.learned, seen[1], seen[0])
        return _step_after(step, in_place)

    def _retried_whole(self, plan: Node) -> Node:
        """For a path whose later attempts say nothing of its single steps."""
        steps, line = main_steps(plan), main_line(plan)
        beliefs, seen = _beliefs(steps), self.paths.get((line, line)) or self.paths.get((ANY_OTHER, line))
        if seen is None or beliefs is None or any(step.again for step in steps):
            return plan
        # Whichever step failed, the whole then has the chance that was seen.
        ratio = seen[1] / math.prod(belief.chance for belief in beliefs)
        agains = (_following(belief, min(belief.chance * ratio, 1 - 1e-9), seen[0]) for belief in beliefs)
        return along_main_line(
            plan, (replace(s, again=again) for s, again in zip(steps, agains, strict=True))
        )

    def after(self, failed: Node, node: Node) -> Node:
        """The node as the other's fallback."""
        return self._after({main_line(failed): failed}, node)

    def _after(self, failed: Mapping[Path, Node], node: Node) -> Node:
        """As in the track record, the failure that says most is the one after which it has done worst."""
        if isinstance(node, Group) and node.kind in ("fallback", "any"):
            first, *others = node.children
            # Those that are not known to follow their own neighbours still follow these.
            others = [each if _is_known(each) else self._after(failed, each) for each in others]
            return replace(node, children=(self._after(failed, first), *others))
        steps, line = main_steps(node), main_line(node)
        if isinstance(node, Step) and isinstance(same := failed.get(line), Step):
            return replace(node, learned=same.again or node.learned, again=same.again)
        if not steps:
            return node
        seen = [self.paths[other, line] for other in failed if (other, line) in self.paths]
        in_place = filter(None, (self._in_place_of(other, line[0]) for other in failed))
        head = _step_after(steps[0], min(in_place, key=lambda sequel: sequel.merit, default=None))
        if not seen and head is None and (ANY_OTHER, line) in self.paths:
            seen = [self.paths[ANY_OTHER, line]]
        if seen and (beliefs := _beliefs(steps)):
            sequel, mean = min(seen, key=lambda each: each[0].merit)
            shares = zip(steps, shared_out(mean, sequel.weight, beliefs, [0] * len(steps)), strict=True)
            steps = [replace(step, learned=share._replace(after_failure=True)) for step, share in shares]
        elif head is not None:
            steps[0] = replace(steps[0], learned=head)
        return along_main_line(node, iter(steps))

    def _in_place_of(self, failed: Path, step: str) -> Sequel | None:
        found = [self.steps[name, step] for name in set(failed) if (name, step) in self.steps]
        return Sequel(*map(sum, zip(*found, strict=True))) if found else None


def _beliefs(steps: Sequence[Step]) -> list[Learned] | None:
    """None unless every one is learned."""
    beliefs = [step.learned for step in steps if step.learned and step.p is None]
    return beliefs if len(beliefs) == len(steps) else None


def _step_after(step: Step, sequel: Sequel | None) -> Learned | None:
    if sequel is None or step.learned is None or step.p is not None:
        return None
    worked = sequel.tries - sequel.failures + FIRST_ATTEMPT_RUNS * step.learned.chance
    return _following(step.learned, worked / sequel.weight, sequel)


def _following(usual: Learned, mean: float, sequel: Sequel) -> Learned:
    return usual.with_belief(mean * sequel.weight, (1 - mean) * sequel.weight)._replace(after_failure=True)


def tries_after_failure(plan: Node) -> Iterator[tuple[Step, bool]]:
    """The steps that the plan retries or falls back on, and whether later attempts gave each its chance."""
    for _, node in walk(plan):
        if node.retries:
            yield from ((step, step.chance_again is not None) for step in steps_of(node))
        elif isinstance(node, Group) and node.kind in ("fallback", "any"):
            yield from ((steps_of(child)[0], _is_known(child)) for child in node.children[1:])


def _is_known(fallback: Node) -> bool:
    head = steps_of(fallback)[0]
    return bool(head.p is None and head.learned and head.learned.after_failure)
