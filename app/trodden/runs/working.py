"""The working tier: recent hypotheses and facts, and the watch for going round in circles."""

import re
from typing import NamedTuple

from pydantic import BaseModel

from trodden.domain.distil.facts import Fact

FLUSH_ABOVE, LOCK_ABOVE, LOCK_TURNS = 0.65, 0.70, 3
FAILURES_COMPARED = 3
HYPOTHESES_HELD, FACTS_HELD = 3, 3

# Scripts without spaces are compared character by character.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")


def overlap(one: str, other: str) -> float:
    """Jaccard's, between their words."""
    these, those = set(_WORD.findall(one.casefold())), set(_WORD.findall(other.casefold()))
    return len(these & those) / len(these | those) if these else 0.0


class Hypothesis(BaseModel):
    text: str
    failed: bool


class Observation(BaseModel):
    step: str
    success: bool
    fact: Fact


class Pull(NamedTuple):
    egi: float
    flushed: bool
    stuck: bool


class Working(BaseModel):
    hypotheses: list[Hypothesis] = []
    facts: list[Observation] = []
    # The last failure stays, however many steps follow, until its own step works.
    failure: Observation | None = None
    # These outlive a flush, or the same circle could be walked again unseen.
    failed_thoughts: list[str] = []
    failed_signatures: list[str] = []
    # Turns running that repeated a failed thought, and failures running that repeated an error.
    thought_streak: int = 0
    error_streak: int = 0
    egi: float = 0.0
    flushed: bool = False
    stuck: bool = False

    def observe(self, seen: Observation, thought: str | None, advanced: bool) -> Pull:
        """`advanced` says that the step took the run further along its path, which no circle does."""
        self.egi = (
            max((overlap(thought, failed) for failed in self.failed_thoughts), default=0.0)
            if thought
            else 0.0
        )
        if thought:
            self.thought_streak = self.thought_streak + 1 if self.egi > LOCK_ABOVE else 0
        if not seen.success:
            self._note_failure(seen, thought)
        elif self.failure and self.failure.step == seen.step:
            self.failure, self.error_streak = None, 0
            self.failed_thoughts, self.failed_signatures = [], []
        if advanced:
            self.thought_streak = self.error_streak = 0
        self.stuck = (bool(thought) and self.thought_streak >= LOCK_TURNS) or (
            not seen.success and self.error_streak >= LOCK_TURNS
        )
        flush = self.stuck or (self.egi > FLUSH_ABOVE and not advanced)
        if flush:
            self.hypotheses = []
        elif thought:
            others = [held for held in self.hypotheses if held.text != thought]
            self.hypotheses = [*others, Hypothesis(text=thought, failed=not seen.success)][-HYPOTHESES_HELD:]
        # The context says so until there is a fresh thought or some progress.
        self.flushed = flush or (self.flushed and not thought and not advanced)
        others_seen = [
            held for held in self.facts if (held.step, held.fact.summary) != (seen.step, seen.fact.summary)
        ]
        self.facts = [*others_seen, seen][-FACTS_HELD:]
        return Pull(self.egi, flush, self.stuck)

    def _note_failure(self, seen: Observation, thought: str | None) -> None:
        # Two steps that fail without a word have not failed alike.
        signature = seen.fact.signature or f"{seen.step}: {seen.fact.summary}"
        self.error_streak = self.error_streak + 1 if signature in self.failed_signatures else 0
        self.failed_signatures = [*self.failed_signatures, signature][-FAILURES_COMPARED:]
        if thought:
            self.failed_thoughts = [*self.failed_thoughts, thought][-FAILURES_COMPARED:]
        self.failure = seen
