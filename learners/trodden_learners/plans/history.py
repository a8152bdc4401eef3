"""What a task's runs say about second tries: which steps stand in for which, and which fail together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path, Run
from trodden_learners.plans.later import LaterAttempts, Pair, Sequel, verdict_at
from trodden_learners.plans.nodes import Learned, Node, Step, informed, steps_of, walk
from trodden_learners.plans.paths import along_main_line, main_line, main_steps

MIN_TRIES = 5
# One-sided 99%, since a plan can have many pairs of steps.
Z = 2.326
MAX_STAND_IN_STEPS = 3
# A run that carries steps over is taken to resume a failure no older than this.
RESUME_SECONDS = 3600


@dataclass
class History:
    tools: Mapping[str, Learned] = field(default_factory=dict)
    sequels: Mapping[Pair, Sequel] = field(default_factory=dict)
    stand_ins: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    # For paths that were run: what each step does within that path.
    paths: Mapping[Path, Sequence[Learned]] = field(default_factory=dict)
    later: LaterAttempts = field(default_factory=LaterAttempts)

    def informed(self, plan: Node) -> Node:
        """The same plan, with what has been learned of its steps."""
        plan, along = informed(plan, self.tools), self.paths.get(main_line(plan))
        if along is not None:
            steps = zip(main_steps(plan), along, strict=True)
            plan = along_main_line(plan, (replace(step, learned=learned) for step, learned in steps))
        return self.later.applied(plan)

    def fail_together(self, first: str, then: Step) -> bool:
        """Whether `then` fails clearly more often after `first` has than the plan reckons."""
        tries, failures = self.sequels.get((first, then.name), (0, 0))
        reckoned = then.again if first == then.name else then.learned
        if tries < MIN_TRIES or (then.p is None and reckoned and reckoned.after_failure):
            return False
        usual, known = then.chance, self.tools.get(then.name)
        if known is not None and known.usual is not None and then.p is None:
            # These very tries may be what made it look worse.
            usual = known.usual
        elif known is not None and known.worked + known.failed >= tries + MIN_TRIES:
            # A `p` that is too hopeful at any time is no sign of a common cause.
            usual = min(usual, known.chance)
        return wilson(tries - failures, tries, Z).high < usual

    def flattering(self, root: Node) -> dict[Pair, float]:
        """The second tries that the plan counts on and the runs belie, with the chance that it reckons."""
        steps = {step.name: step for step in steps_of(root)}
        suspects = [(a, b) for a, b in self.sequels if a in steps and b in steps]
        suspects = [(a, b) for a, b in suspects if self.fail_together(a, steps[b])]
        relied_on = {pair for _, node in walk(root) for pair in _relied_on(node, suspects)}
        return {pair: steps[pair[1]].chance for pair in suspects if pair in relied_on}


def _relied_on(node: Node, pairs: Sequence[Pair]) -> Iterator[Pair]:
    if pairs and node.retries:
        names = {step.name for step in steps_of(node)}
        yield from ((a, b) for a, b in pairs if a == b and a in names)
    elif pairs and node.kind in ("fallback", "any"):
        places = defaultdict(list)
        for index, child in enumerate(node.children):
            for step in steps_of(child):
                places[step.name].append(index)
        for a, b in pairs:
            if a in places and b in places:
                first, then = places[a], places[b]
                if first[0] < then[-1] or (node.kind == "any" and then[0] < first[-1]):
                    yield a, b


def guessed_sequels(attempts: Iterable[tuple[Run, str | None]]) -> dict[Pair, Sequel]:
    """From runs in order, each with its decision, where `tried` does not say what went before.

    A second try is the next step of the same run, or the step at the same place in the next attempt,
    which is known by its decision or by the steps that it carries over.
    """
    tries: Counter[Pair] = Counter()
    failures: Counter[Pair] = Counter()
    failed_before: dict[Hashable, tuple[Run, int]] = {}

    def note(first: str, run: Run, position: int) -> None:
        if position < len(run.path) and (worked := verdict_at(run, position)) is not None:
            tries[first, run.path[position]] += 1
            failures[first, run.path[position]] += not worked

    for run, decision in attempts:
        job = (run.user, tuple(sorted(run.context.items())))
        earlier = failed_before.pop(decision, None)
        if run.done:
            resumed = failed_before.pop((job, run.path[: run.done]), None)
            if earlier is None and resumed and abs(run.at - resumed[0].at) <= RESUME_SECONDS:
                earlier = resumed
        if earlier is not None and not run.tried:
            failed, position = earlier
            if run.path[:position] == failed.path[:position]:
                note(failed.path[position], run, position)
        ended = None
        for position in range(run.done, len(run.path)):
            if (worked := verdict_at(run, position)) is not None:
                ended = None if worked else position
            if worked is False:
                note(run.path[position], run, position + 1)
        if ended is not None and not run.success:
            failed_before[job, run.path[:ended]] = run, ended
            if decision is not None:
                failed_before[decision] = run, ended
    return {pair: Sequel(count, failures[pair]) for pair, count in tries.items()}


def stand_ins(paths: Sequence[Path], worked: set[Path], runs: Iterable[Run]) -> dict[str, list[Path]]:
    """For each step, what has done its job: in its place in a path that worked, or by rescuing a run."""
    found: dict[str, dict[Path, None]] = defaultdict(dict)
    for path, other in permutations(paths, 2):
        if other in worked and 0 <= len(other) - len(path) < MAX_STAND_IN_STEPS and path:
            start = next((i for i, step in enumerate(path) if step != other[i]), len(path) - 1)
            end = start + 1 + len(other) - len(path)
            if path[start + 1 :] == other[end:] and path[start] not in other[start:end]:
                found[path[start]][other[start:end]] = None
    # For each step, the runs in which it worked.
    worked_in: dict[str, set[int]] = defaultdict(set)
    for number, run in enumerate(runs):
        for position, step in enumerate(run.path):
            if run.verdicts[position]:
                worked_in[step].add(number)
            elif run.success and run.verdicts[position : position + 2] == (False, True):
                found[step][run.path[position + 1 : position + 2]] = None

    def replaces(step: str, path: Path) -> bool:
        """What is also used when the step has worked has a job of its own."""
        return step not in path and any(worked_in[step].isdisjoint(worked_in[other]) for other in path)

    return {step: [path for path in others if replaces(step, path)] for step, others in found.items()}
