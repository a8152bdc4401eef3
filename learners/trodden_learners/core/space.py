"""The paths that a task may take, however they were declared."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from trodden_learners.core.automaton import Automaton, TooIntricate
from trodden_learners.core.memo import cached_property
from trodden_learners.core.run import EDGE, Path

# A space up to this size is weighed whole; a larger one is searched.
MAX_MENU = 1024
MAX_MOVES = 100_000
# Lower, since a composed space is built again for each new path.
MAX_COMPOSED_MOVES = 20_000
MAX_PATH_STEPS = 500
# By default a cycle may lengthen a path this far beyond one visit to each step.
MAX_EXTRA_STEPS = 8
REMEMBERED_NARROWINGS = 16


class Menu:
    """Paths in a fixed order. It lives as long as its space, so learners may cache by it, weakly."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = tuple(dict.fromkeys(paths))

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def index(self) -> dict[Path, int]:
        return {path: position for position, path in enumerate(self.paths)}

    @cached_property
    def steps_in_all(self) -> int:
        return sum(map(len, self.paths))

    def using(self, step: str, done: int = 0) -> NDArray[np.bool_]:
        """Which paths use the step after their first `done`."""
        mask = self._masks.get((step, done))
        if mask is None:
            mask = self._masks[step, done] = np.array([step in path[done:] for path in self.paths])
        return mask

    @cached_property
    def _masks(self) -> dict[tuple[str, int], NDArray[np.bool_]]:
        return {}


class PathSpace:
    """A set of paths. `menu` lists them if they are few; `automaton` walks, samples and searches them."""

    def __init__(self, source: Menu | Automaton) -> None:
        self._source = source
        self.size = len(source) if isinstance(source, Menu) else source.size
        self._narrowings: LRUCache[Hashable, PathSpace] = LRUCache(REMEMBERED_NARROWINGS)

    @cached_property
    def menu(self) -> Menu | None:
        if self.size > MAX_MENU:
            return None
        return self._source if isinstance(self._source, Menu) else Menu(self._source)

    @cached_property
    def automaton(self) -> Automaton:
        return Automaton.of(self._source.paths) if isinstance(self._source, Menu) else self._source

    @cached_property
    def steps(self) -> tuple[str, ...]:
        if isinstance(self._source, Menu):
            return tuple(dict.fromkeys(step for path in self._source.paths for step in path))
        return tuple(dict.fromkeys(step for moves in reversed(self._source.moves) for step in moves))

    @property
    def nbytes(self) -> int:
        """About how much it holds now, with the narrowings that it remembers."""
        made = {id(part): part for part in (self._source, *vars(self).values())}.values()
        menus = sum(150 * len(part) + 8 * part.steps_in_all for part in made if isinstance(part, Menu))
        automata = sum(
            250 * len(part.moves) + 35 * sum(map(len, part.moves))
            for part in made
            if isinstance(part, Automaton)
        )
        return menus + automata + sum(space.nbytes for space in list(self._narrowings.values()))

    def __contains__(self, path: Path) -> bool:
        return path in self._source.index if isinstance(self._source, Menu) else self._source.accepts(path)

    def narrow(
        self, done: Path = (), avoid: frozenset[str] = frozenset(), banned: frozenset[Path] = frozenset()
    ) -> "PathSpace":
        """The paths that begin with `done`, then use nothing in `avoid`, and are not banned."""
        if not (done or avoid or banned):
            return self
        key = (done, avoid, banned)
        narrowed = self._narrowings.get(key)
        if narrowed is None:
            if isinstance(self._source, Menu):
                narrowed = listed(p for p in self._source.paths if fits(p, done, avoid) and p not in banned)
            else:
                narrowed = PathSpace(self._source.restricted(done, avoid, banned))
            self._narrowings[key] = narrowed
        return narrowed

    @classmethod
    def of_stages(cls, stages: Sequence[Sequence[str | None]]) -> "PathSpace":
        """One of each stage; None skips. A state is the set of stages that could come next, so that a
        path that can be spelt in two ways counts once."""

        def with_skips(positions: Iterable[int]) -> frozenset[int]:
            reached: set[int] = set()
            for position in positions:
                while position not in reached:
                    reached.add(position)
                    if position < len(stages) and None in stages[position]:
                        position += 1
            return frozenset(reached)

        work = 0

        def moves_from(positions: frozenset[int]) -> Iterator[tuple[str, frozenset[int]]]:
            nonlocal work
            following: dict[str, list[int]] = {}
            for position in sorted(positions - {len(stages)}):
                for step in stages[position]:
                    if step is not None:
                        following.setdefault(step, []).append(position + 1)
            for step, targets in following.items():
                reached = with_skips(targets)
                work += len(reached)
                if work > 10 * MAX_MOVES:
                    raise TooIntricate("too many ways to skip")
                yield step, reached

        start = with_skips([0])
        return cls(Automaton.build(start, moves_from, lambda state: len(stages) in state, MAX_MOVES))

    @classmethod
    def of_graph(
        cls,
        start: Sequence[str],
        edges: Mapping[str, Sequence[str]],
        end: Sequence[str],
        max_steps: int | None = None,
    ) -> "PathSpace":
        """Walks from a start to an end. Cycles are bounded by the length of the path."""
        steps = {*start, *edges, *(step for targets in edges.values() for step in targets)}
        longest = max_steps or min(len(steps) + min(len(steps), MAX_EXTRA_STEPS), MAX_PATH_STEPS)
        onward, ends = {**edges, EDGE: start}, set(end)

        def moves_from(state: tuple[str, int]) -> list[tuple[str, tuple[str, int]]]:
            last, length = state
            return [(step, (step, length + 1)) for step in onward.get(last, ())] if length < longest else []

        return cls(Automaton.build((EDGE, 0), moves_from, lambda state: state[0] in ends, MAX_MOVES))

    @classmethod
    def composed(cls, seen: Sequence[Path]) -> "PathSpace":
        """The paths seen, and new ones no longer than those, made of the transitions in them."""
        onward: dict[str, dict[str, None]] = {}
        for path in seen:
            for before, step in zip((EDGE, *path), (*path, EDGE), strict=True):
                onward.setdefault(before, {})[step] = None
        transitions = sum(map(len, onward.values()))
        longest = max(map(len, seen), default=0)
        if longest * transitions > MAX_COMPOSED_MOVES:
            # New paths must be shorter. Longer ones that were seen are then spelt out, which costs moves too.
            longest = MAX_COMPOSED_MOVES // (transitions + len(seen) * transitions // len(onward))
            if longest < 2 or sum(map(len, seen)) > MAX_COMPOSED_MOVES:
                return listed(seen)
        known = Automaton.of(path for path in seen if len(path) > longest)
        Place = tuple[str, int, int | None]  # last step, length, state among the paths seen

        def moves_from(place: Place) -> Iterator[tuple[str, Place]]:
            last, length, state = place
            trodden = {} if state is None else known.moves[state]
            for step in onward.get(last, ()) if length < longest else trodden:
                if step != EDGE:
                    yield step, (step, length + 1, trodden.get(step))

        start: Place = (EDGE, 0, known.start)
        return cls(Automaton.build(start, moves_from, lambda place: EDGE in onward.get(place[0], ())))


def listed(paths: Iterable[Path]) -> PathSpace:
    return PathSpace(Menu(paths))


def fits(path: Path, done: Path, avoid: frozenset[str]) -> bool:
    return path[: len(done)] == done and avoid.isdisjoint(path[len(done) :])
