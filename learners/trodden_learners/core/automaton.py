"""A finite set of paths as an acyclic machine, so that it can be counted and searched without listing."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from trodden_learners.core.run import EDGE, Path

State = TypeVar("State", bound=Hashable)
MoveScore = Callable[[str, str], float]

MAX_SCORINGS = 30_000


class TooIntricate(ValueError):
    """The machine would have more moves than allowed."""


class Automaton:
    """Each path is one walk from `start` to an end, and every move leads on to some end.

    States are numbered so that a move always goes to a lower number.
    """

    def __init__(self, moves: list[dict[str, int]], ends: list[bool]) -> None:
        self.moves = moves
        self.ends = ends
        self.start = len(moves) - 1
        # How many ways there are to finish from each state.
        self.counts: list[int] = []
        for onward, end in zip(moves, ends, strict=True):
            self.counts.append(end + sum(self.counts[state] for state in onward.values()))

    @classmethod
    def build(
        cls,
        start: State,
        moves_from: Callable[[State], Iterable[tuple[str, State]]],
        is_end: Callable[[State], bool],
        max_moves: int | None = None,
    ) -> "Automaton":
        """Explore an acyclic description, dropping dead ends and merging states that have the same future."""
        numbers: dict[State, int | None] = {}
        by_future: dict[tuple[bool, tuple[tuple[str, int], ...]], int] = {}
        opened: dict[State, list[tuple[str, State]]] = {}
        stack, explored = [start], 0
        while stack:
            state = stack[-1]
            if state in numbers:
                stack.pop()
            elif state not in opened:
                opened[state] = list(moves_from(state))
                explored += len(opened[state])
                if max_moves is not None and explored > max_moves:
                    raise TooIntricate(f"more than {max_moves:,} moves")
                stack.extend(target for _, target in opened[state] if target not in numbers)
            else:
                live = tuple((step, n) for step, to in opened.pop(state) if (n := numbers[to]) is not None)
                end = is_end(state)
                numbers[state] = by_future.setdefault((end, live), len(by_future)) if end or live else None
        if numbers[start] is None:
            return cls([{}], [False])
        return cls([dict(live) for _, live in by_future], [end for end, _ in by_future])

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Automaton":
        moves: list[dict[str, int]] = [{}]
        ends: set[int] = set()
        for path in paths:
            node = 0
            for step in path:
                node = moves[node].setdefault(step, len(moves))
                if node == len(moves):
                    moves.append({})
            ends.add(node)
        return cls.build(0, lambda node: moves[node].items(), ends.__contains__)

    @property
    def size(self) -> int:
        return self.counts[self.start]

    def follow(self, steps: Iterable[str]) -> int | None:
        """The state after these steps, or None if no path begins with them."""
        state = self.start
        for step in steps:
            following = self.moves[state].get(step)
            if following is None:
                return None
            state = following
        return state

    def accepts(self, path: Path) -> bool:
        state = self.follow(path)
        return state is not None and self.ends[state]

    def __iter__(self) -> Iterator[Path]:
        stack: list[tuple[int, Path]] = [(self.start, ())]
        while stack:
            state, path = stack.pop()
            if self.ends[state]:
                yield path
            stack.extend((to, (*path, step)) for step, to in reversed(self.moves[state].items()))

    def sample(self, rng: np.random.Generator, prefix: Path = ()) -> Path:
        """One of the paths that begin with `prefix`, each with the same chance."""
        state = self.follow(prefix)
        if state is None or not self.counts[state]:
            raise ValueError("no path begins with these steps")
        # Counts can pass 64 bits.
        rank = int.from_bytes(rng.bytes(self.counts[state].bit_length() // 8 + 8)) % self.counts[state]
        path = list(prefix)
        while not (self.ends[state] and rank == 0):
            rank -= self.ends[state]
            for step, to in self.moves[state].items():
                if rank < self.counts[to]:
                    path.append(step)
                    state = to
                    break
                rank -= self.counts[to]
        return tuple(path)

    def best(self, score: MoveScore) -> Path:
        """The path with the highest sum of `score(step before or EDGE, step)`.

        In an intricate machine, only the best few ways into each state are followed on.
        """
        beam = max(MAX_SCORINGS // max(sum(map(len, self.moves)), 1), 1)
        # For each state, by the step that led in: the best sum, and the way as (step, the way before it).
        arrivals: list[dict[str, tuple[float, Any]]] = [{} for _ in self.moves]
        arrivals[self.start][EDGE] = (0.0, None)
        best: tuple[float, Any] = (-np.inf, None)
        for state in range(self.start, -1, -1):
            here = list(arrivals.pop().items())
            if len(here) > beam:
                here = sorted(here, key=lambda arrival: -arrival[1][0])[:beam]
            if self.ends[state]:
                best = max(best, *(arrival for _, arrival in here), key=itemgetter(0))
            for step, to in self.moves[state].items():
                onward = arrivals[to]
                for before, (total, way) in here:
                    total += score(before, step)
                    if step not in onward or total > onward[step][0]:
                        onward[step] = (total, (step, way))
        path, way = [], best[1]
        while way is not None:
            step, way = way
            path.append(step)
        return tuple(reversed(path))

    def restricted(self, done: Path, avoid: frozenset[str], banned: Iterable[Path]) -> "Automaton":
        """The paths that begin with `done`, then use nothing in `avoid`, and are not banned."""
        bans = Automaton.of(banned)
        Place = tuple[int, int, int | None]  # own state, steps of `done` taken, state among the bans

        def moves_from(place: Place) -> Iterator[tuple[str, Place]]:
            state, taken, ban = place
            for step, to in self.moves[state].items():
                if step == done[taken] if taken < len(done) else step not in avoid:
                    next_ban = None if ban is None else bans.moves[ban].get(step)
                    yield step, (to, min(taken + 1, len(done)), next_ban)

        def is_end(place: Place) -> bool:
            state, taken, ban = place
            return self.ends[state] and taken == len(done) and (ban is None or not bans.ends[ban])

        start: Place = (self.start, 0, bans.start)
        return Automaton.build(start, moves_from, is_end)
