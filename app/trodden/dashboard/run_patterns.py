"""What open-ended runs have in common: their steps and transitions, their troubles and their loops."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from trodden_learners.advice.history import Step, steps_of
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.run import Path, Run
from trodden_learners.features.text import VECTOR

MAPPED_STEPS, MAPPED_TRANSITIONS, LISTED = 12, 32, 6
LONGEST_LOOP = 4
FILTER_KEYS, FILTER_VALUES = 2, 8
# What happens less than once in this many runs is left off the map.
RARE = 50
# Among many troubles, a rarer one would stand out by chance.
LEAST_RUNS = 5
# No step can have these names, since a name is never blank.
START, OTHER, END = "", " ", "  "


@dataclass
class Tally:
    """Of the runs in which something happened."""

    runs: int = 0
    successes: int = 0
    # How often it happened, in all and in the runs that failed.
    times: int = 0
    times_in_failures: int = 0

    def add(self, success: bool, times: int = 1) -> None:
        self.runs += 1
        self.successes += success
        self.times += times
        self.times_in_failures += 0 if success else times

    @property
    def success(self) -> Estimate:
        return wilson(self.successes, self.runs)


class Walk(NamedTuple):
    steps: list[Step]
    success: bool


class Trouble(NamedTuple):
    step: Step
    # It was the run's last step.
    ended: bool
    tally: Tally


class RunPatterns:
    def __init__(self, runs: Sequence[Run]) -> None:
        walks = [Walk(steps_of(run), run.success) for run in runs]
        self.all = Tally()
        for steps, success in walks:
            self.all.add(success, len(steps))
        self.distinct = len({run.path for run in runs})
        self.calls = Counter(step.name for walk in walks for step in walk.steps)
        self.failures = Counter(step.name for walk in walks for step in walk.steps if step.failed)
        busiest = {name for name, calls in self.calls.most_common(MAPPED_STEPS) if calls * RARE >= len(runs)}
        # In the order in which runs tend to reach them.
        self.steps = sorted(busiest, key=_first_places(walks).__getitem__)
        self.unmapped = len(self.calls) - len(self.steps)
        self.transitions = _transitions(walks, busiest)
        self.troubles = _troubles(walks, self.all.success.mean)
        loops = _loops(walks)
        self.repeats = sum(tally.times for tally in loops.values())
        wasteful = [loop for loop in loops.items() if loop[1].times_in_failures * RARE >= len(runs)]
        self.loops = sorted(wasteful, key=lambda loop: -loop[1].times_in_failures)[:LISTED]

    def tone(self, tally: Tally) -> str:
        """How its runs end, beside the task's runs as a whole."""
        _, low, high = tally.success
        usual = self.all.success.mean
        return "good" if low > usual else "poor" if high < usual else "unsure"


def _first_places(walks: Sequence[Walk]) -> dict[str, tuple[float, str]]:
    """For each step, how far through a run it is first taken, on average."""
    places: defaultdict[str, list[float]] = defaultdict(list)
    for steps, _ in walks:
        firsts = {step.name: at for at, step in reversed(list(enumerate(steps)))}
        for name, at in firsts.items():
            places[name].append((at + 0.5) / len(steps))
    return {name: (sum(own) / len(own), name) for name, own in places.items()}


def _transitions(walks: Sequence[Walk], mapped: set[str]) -> dict[tuple[str, str], Tally]:
    """The busiest, and with them the main way into and out of each step."""
    tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    for steps, success in walks:
        names = [step.name if step.name in mapped else OTHER for step in steps]
        for pair, times in Counter(pairwise([START, *names, END])).items():
            tallies[pair].add(success, times)
    ranked = sorted(tallies, key=lambda pair: -tallies[pair].runs)
    onward = [pair for pair in reversed(ranked) if pair[0] != pair[1]]
    main = [*{pair[0]: pair for pair in onward}.values(), *{pair[1]: pair for pair in onward}.values()]
    common = [pair for pair in ranked if tallies[pair].runs * RARE >= len(walks)]
    kept = set(list(dict.fromkeys([*main, *common]))[:MAPPED_TRANSITIONS])
    return {pair: tallies[pair] for pair in ranked if pair in kept}


def _troubles(walks: Sequence[Walk], usual: float) -> list[Trouble]:
    """Failed steps, and last steps, whose runs clearly end worse. Those with most failures to spare first."""
    tallies: defaultdict[tuple[Step, bool], Tally] = defaultdict(Tally)
    for steps, success in walks:
        met = {(step, False): None for step in steps if step.failed}
        if not steps or not steps[-1].failed:
            met[Step(steps[-1].name if steps else START), True] = None
        for event in met:
            tallies[event].add(success)
    worse = [
        Trouble(*event, tally)
        for event, tally in tallies.items()
        if tally.runs >= LEAST_RUNS and tally.success.high < usual
    ]
    return sorted(worse, key=lambda each: each.tally.successes - usual * each.tally.runs)[:LISTED]


def _loops(walks: Sequence[Walk]) -> dict[Path, Tally]:
    """For each loop, the calls that went round it again. It is spelt as it was first seen."""
    tallies: defaultdict[Path, Tally] = defaultdict(Tally)
    spellings: dict[Path, Path] = {}
    for steps, success in walks:
        again: Counter[Path] = Counter()
        for loop in _repeats(tuple(step.name for step in steps)):
            rotation = min(loop[at:] + loop[:at] for at in range(len(loop)))
            again[spellings.setdefault(rotation, loop)] += len(loop)
        for loop, calls in again.items():
            tallies[loop].add(success, calls)
    return tallies


def _repeats(path: Path) -> Iterator[Path]:
    """Each stretch that repeats the one just before it. No call is in two."""
    at = 1
    while at < len(path):
        lengths = range(1, min(at, LONGEST_LOOP) + 1)
        length = next((n for n in lengths if path[at - n : at] == path[at : at + n]), 0)
        if length:
            yield path[at : at + length]
        at += length or 1


def context_filters(runs: Sequence[Run]) -> dict[str, list[str]]:
    """The context's keys that split the runs into a few groups, each with its values."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    for run in runs:
        for key, value in run.context.items():
            if isinstance(value, str) and key != VECTOR:
                values[key].add(value)
    few = [key for key in sorted(values) if 1 < len(values[key]) <= FILTER_VALUES]
    return {key: sorted(values[key]) for key in few[:FILTER_KEYS]}
