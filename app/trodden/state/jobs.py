"""Whole jobs, from the counts of their attempts."""

from typing import NamedTuple

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.run import Path
from trodden_learners.core.tallies import RunTally, pooled


class Jobs(NamedTuple):
    started: int
    successes: int
    # Means for each job, over all its attempts.
    cost: float | None
    seconds: float | None


def jobs_of(evidence: Evidence) -> Jobs:
    """By each attempt's place in its job, so that no job needs an id or a last word."""
    places = [evidence.total, *(evidence.by_attempt[number] for number in sorted(evidence.by_attempt))]
    started = successes = 0
    for tally in places:
        # More attempts than there are failed jobs: the earlier ones of the rest were never counted.
        started = max(started, successes + tally.runs)
        successes += tally.successes

    def for_each_job(measure: str) -> float | None:
        usual = getattr(pooled(*places), measure)
        if usual is None or not started:
            return None
        means = ((tally.runs, getattr(tally, measure)) for tally in places)
        return float(sum(runs * (usual if mean is None else mean) for runs, mean in means)) / started

    return Jobs(started, successes, for_each_job("cost"), for_each_job("seconds"))


def later_runs(evidence: Evidence, path: Path) -> list[RunTally]:
    """The path's later attempts: those that ran it whole, and those that began part way."""
    tally = evidence.later.paths.get(path)
    return [] if tally is None else [tally, *tally.rests.values()]
