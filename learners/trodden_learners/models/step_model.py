"""The shared model of a path as a chain of risks: it works if each step lets the run through."""

from trodden_learners.core.counts import Record
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import UNKNOWN
from trodden_learners.core.run import EDGE, Path

# An unseen tool is taken to work three times in four, on the strength of two runs.
PRIOR_PASSED, PRIOR_STOPPED = 1.5, 0.5
# A transition has its step's rate until about this many runs of its own say otherwise.
TRANSITION_PRIOR_RUNS = 10.0
# The steps' verdict on a path counts as this many runs of the path itself.
PATH_PRIOR_RUNS = 4.0


def step_belief(evidence: Evidence, step: str) -> tuple[float, float]:
    """The Beta parameters for a run getting past the step."""
    tally = evidence.steps.get(step)
    if tally is None:
        return PRIOR_PASSED, PRIOR_STOPPED
    return tally.passed + PRIOR_PASSED, tally.stopped + PRIOR_STOPPED


def step_chance(evidence: Evidence, before: str, step: str) -> float:
    """The chance of getting past a step that follows `before`."""
    passed, stopped = step_belief(evidence, step)
    chance = passed / (passed + stopped)
    pair = evidence.transitions.get((before, step))
    if pair is None:
        return chance
    runs = pair.passed + pair.stopped
    return (pair.passed + TRANSITION_PRIOR_RUNS * chance) / (runs + TRANSITION_PRIOR_RUNS)


def chain_chance(evidence: Evidence, path: Path, done: int = 0) -> float:
    chance = 1.0
    for position in range(done, len(path)):
        chance *= step_chance(evidence, path[position - 1] if position else EDGE, path[position])
    return chance


def value_given_chain(evidence: Evidence, path: Path, done: int, chain: float, record: Record) -> float:
    """The steps' prediction, `chain`, corrected by the path's own runs, less its cost and latency."""
    total = evidence.total
    quality = min((max(total.reward, 0.0) + 1) / (total.successes + 1), 1.0)
    prior = chain * quality if path else UNKNOWN.mean
    mean = (record.reward + PATH_PRIOR_RUNS * prior) / (record.runs + PATH_PRIOR_RUNS)
    return mean - evidence.penalty(path, done)
