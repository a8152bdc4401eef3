"""Tabular Q-learning over the steps taken so far (Watkins and Dayan, 1992)."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Params
from trodden_learners.core.run import EDGE, Context, Path, Run, shared_name
from trodden_learners.core.saved import Array, Saved, size_of
from trodden_learners.core.tallies import make_room
from trodden_learners.features.encoder import PlainEncoder
from trodden_learners.models.step_posterior import StepPosterior

MAX_STATES, MAX_ACTIONS = 30_000, 2048
# What a state with one action takes in memory, and each further action.
STATE_BYTES, ACTION_BYTES = 750, 100
# The key of the first state, in any context.
GENERAL = 1
# What is known regardless of context counts as this many runs in a context.
GENERAL_RUNS = 3.0


class QTableParams(Params):
    alpha: float = Field(
        0.02, gt=0, le=1, description="The least α. It is 1 ÷ visits, or 1 for a move that has never failed."
    )
    gamma: float = Field(1.0, gt=0, le=1, description="γ: the discount for each step.")
    step_cost: float = Field(
        0.002,
        ge=0,
        le=1,
        description="What each step takes from a reward of ±1. The default only breaks ties.",
    )
    context_keys: Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=8)] | None = Field(
        None, description="The context keys in a state. By default the first three by name with few values."
    )


@dataclass(slots=True)
class QState:
    # By action: the next step, or EDGE to stop.
    q: dict[str, float] = field(default_factory=dict)
    visits: dict[str, float] = field(default_factory=dict)
    # The actions that have ended a run. The others have always led to one state, so nothing needs averaging.
    risky: set[str] = field(default_factory=set)
    # The highest Q.
    value: float = 0.0
    total: float = 0.0


def digest(text: str) -> int:
    """Python's own hash of a text differs between processes, so it cannot be stored."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest())


_step_digest = lru_cache(4096)(digest)


def after(key: int, steps: Path) -> int:
    """A state's key is a hash chained over its steps, so that a long path costs no more than its length."""
    for step in steps:
        key = (key * 0x1F3D5B79A2C4E687 + _step_digest(step)) % (2**61 - 1)
    return key


class QTable(Saved):
    """The states are stored as arrays, since there may be tens of thousands."""

    stored = {
        "encoder": PlainEncoder,
        "keys": Array(np.int64, "states"),
        "totals": Array(float, "states"),
        "action_counts": Array(np.int64, "states"),
        "steps": list[str],
        "actions": Array(np.int64, "actions"),
        "q": Array(float, "actions"),
        "visits": Array(float, "actions"),
        "risky": Array(bool, "actions"),
    }

    def __init__(self, params: QTableParams) -> None:
        self.params, self.encoder = params, PlainEncoder()
        self.states: dict[int, QState] = {}

    @property
    def nbytes(self) -> int:
        # First states have the most actions by far, so a sample of the states would mislead.
        actions = sum(len(state.q) - 1 for state in self.states.values())
        return size_of(self.encoder) + STATE_BYTES * len(self.states) + ACTION_BYTES * actions

    def stored_values(self) -> dict[str, Any]:
        states, steps = self.states.values(), dict[str, int]()
        actions = [steps.setdefault(step, len(steps)) for state in states for step in state.q]
        return {
            "encoder": self.encoder,
            "keys": np.array(list(self.states), np.int64),
            "totals": np.array([state.total for state in states], float),
            "action_counts": np.array([len(state.q) for state in states], np.int64),
            "steps": list(steps),
            "actions": np.array(actions, np.int64),
            "q": np.array([q for state in states for q in state.q.values()], float),
            "visits": np.array([visits for state in states for visits in state.visits.values()], float),
            "risky": np.array([step in state.risky for state in states for step in state.q], bool),
        }

    def restore(self) -> None:
        keys, totals, counts, steps, actions, *columns = (vars(self).pop(name) for name in [*self.stored][1:])
        if counts.sum() != len(actions) or not set(actions.tolist()) <= set(range(len(steps))):
            raise ValueError("the actions do not match the states")
        rows = zip(actions.tolist(), *(column.tolist() for column in columns), strict=True)
        self.states = {}
        for key, total, count in zip(keys.tolist(), totals.tolist(), counts.tolist(), strict=True):
            state = self.states[key] = QState(total=total)
            for action, q, visits, risky in islice(rows, count):
                state.q[steps[action]], state.visits[steps[action]] = q, visits
                if risky:
                    state.risky.add(steps[action])
            state.value = max(state.q.values())

    def root(self, context: Context) -> int:
        coarse = self.encoder.coarse(context, self.params.context_keys)
        return digest(ascii(coarse)) if coarse else GENERAL

    def prime(self, older: Evidence) -> None:
        for path, tally in older.paths.items():
            for done, part in [(0, tally), *tally.rests.items()]:
                if part.runs > 0:
                    self.learn(GENERAL, path, done, None, part.reward / part.runs, part.runs)

    def observe(self, run: Run) -> None:
        # The order of a context's keys does not survive storage.
        self.encoder.learn(dict(sorted(run.context.items())), None, [])
        for root in dict.fromkeys([GENERAL, self.root(run.context)]):
            self.learn(root, run.path, run.done, run.failed_at, run.reward, 1)

    def learn(
        self, root: int, path: Path, done: int, failed_at: int | None, reward: float, runs: int
    ) -> None:
        """Q ← Q + α (r + γ max Q(s′, ·) − Q), last move first, so that one run reaches the first move."""
        actions = (*path[done:], EDGE) if failed_at is None else path[done : failed_at + 1]
        keys = [after(root, path[:done])]
        for step in actions[:-1]:
            keys.append(after(keys[-1], (step,)))
        onward = 2 * reward - 1
        for key, action in zip(reversed(keys), map(shared_name, reversed(actions)), strict=False):
            state = self.states.get(key)
            if state is None:
                make_room(self.states, MAX_STATES, lambda state: state.total)
                state = self.states[key] = QState()
            if action not in state.q and len(state.q) >= MAX_ACTIONS:
                rarest = min(state.visits, key=state.visits.__getitem__)
                del state.q[rarest], state.visits[rarest]
                state.risky.discard(rarest)
            if key == keys[-1]:
                state.risky.add(action)
            target = onward - (self.params.step_cost if action != EDGE else 0.0)
            visits = state.visits[action] = state.visits.get(action, 0) + runs
            old = state.q.get(action, 0.0)
            alpha = max(self.params.alpha, runs / visits) if action in state.risky else 1.0
            state.q[action] = old + alpha * (target - old)
            state.value, state.total = max(state.q.values()), state.total + runs
            onward = self.params.gamma * state.value

    def follow(self, key: int, path: Path, posterior: StepPosterior) -> tuple[float, float]:
        """The return of the path's rest from the state `key`, and the visits to its least tried move.

        It is the state's value less what each move gives up against the best one. So a path gets no credit
        for a better continuation that it does not take, or may not. Off the table, the step model stands in.
        """
        total, discount, fewest = 0.0, 1.0, math.inf
        for position in range(posterior.done, len(path) + 1):
            action, state = path[position] if position < len(path) else EDGE, self.states.get(key)
            if state is None and position > posterior.done:
                # Every run so far ended at the move before, and its Q says so.
                break
            known = None if state is None else state.q.get(action)
            if known is None:
                chance = posterior.chain(path, position)[0] if path else 0.5
                q = 2 * chance - 1 - self.params.step_cost * (len(path) - position)
            else:
                q = known
            total += discount * (q - state.value if state is not None and position > posterior.done else q)
            if state is None or known is None:
                return total, 0.0
            key, discount = after(key, (action,)), discount * self.params.gamma
            if state.visits[action] < fewest:
                fewest = state.visits[action]
        return total, fewest

    def starts(self, context: Context, done: Path) -> tuple[int, int | None]:
        """The keys of the state after `done`: in any context, and in this one if it has been there."""
        general, own = after(GENERAL, done), after(self.root(context), done)
        return general, own if own != general and own in self.states else None

    def worth(
        self, starts: tuple[int, int | None], path: Path, posterior: StepPosterior
    ) -> tuple[float, float]:
        """A path's value, from 0 to 1 before charges, and the number of runs behind it."""
        total, runs = self.follow(starts[0], path, posterior)
        if starts[1] is not None:
            own, own_runs = self.follow(starts[1], path, posterior)
            total = (own_runs * own + GENERAL_RUNS * total) / (own_runs + GENERAL_RUNS)
            runs = min(runs, own_runs + GENERAL_RUNS)
        return (total + 1) / 2 - posterior.evidence.penalty(path, posterior.done), runs

    def walk(self, key: int, steps: Path) -> Iterator[tuple[Path, QState]]:
        """The states from this one on, nearest first."""
        queue = [(key, steps)]
        for key, steps in queue:
            if state := self.states.get(key):
                yield steps, state
                actions = sorted(state.q, key=state.q.__getitem__, reverse=True)
                queue += [(after(key, (step,)), (*steps, step)) for step in actions if step != EDGE]
