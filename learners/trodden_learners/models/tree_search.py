"""UCT over a path space (Kocsis and Szepesvári, 2006)."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from random import Random

from trodden_learners.core.automaton import MoveScore
from trodden_learners.core.learner import Question
from trodden_learners.core.run import EDGE, Path

# The chance that a rollout passes over the best-looking move that is left.
WANDER = 0.25
# Longer paths than this get fewer iterations, so that an answer's work is bounded.
USUAL_LENGTH = 12
ITERATIONS_PER_PATH = 4

# Scores for the moves that could follow some steps. A move left out is taken to be as good as any.
Guide = Callable[[Path], Mapping[str, float]]


@dataclass(slots=True)
class Node:
    prefix: Path
    # None once the path has ended.
    state: int | None
    advice: float = 0.0
    visits: int = 0
    # The model is deterministic, so a node is worth the best path below it, not the mean.
    value: float = -math.inf
    best: Path = ()
    # By the next step; EDGE ends the path.
    children: dict[str, "Node"] = field(default_factory=dict)
    # Moves not yet expanded, the best-looking last.
    waiting: list[str] | None = None
    # Whether every path below has been valued.
    solved: bool = False


class TreeSearch:
    def __init__(
        self,
        question: Question,
        value: Callable[[Path], float],
        move_score: MoveScore,
        c: float,
        guide: Guide,
    ) -> None:
        self.automaton, self.random = question.space.automaton, Random(question.seed)
        self.value, self.move_score, self.c, self.guide = value, move_score, c, guide
        self.root = Node(question.done, self.automaton.follow(question.done))
        # Every whole path that was valued.
        self.found: dict[Path, float] = {}
        self._ranked: dict[tuple[int, str], dict[str, float]] = {}
        self._advised: dict[Path, dict[str, float]] = {}

    def run(self, iterations: int, openings: Iterable[Path]) -> Path:
        """The most visited path. The search starts from the openings, so it cannot overlook them."""
        for path in openings:
            trail = [self.root]
            for step in (*path[len(self.root.prefix) :], EDGE):
                trail.append(trail[-1].children.get(step) or self._expand(trail[-1], step))
            self._back_up(trail, path)
        work = 0
        for turn in range(iterations):
            if self.root.solved and turn >= ITERATIONS_PER_PATH * self.automaton.size:
                break
            trail = self._select()
            path = trail[-1].best if trail[-1].solved else self._roll_out(trail[-1])
            self._back_up(trail, path)
            work += len(path) - len(self.root.prefix)
            if work > iterations * USUAL_LENGTH:
                break
        node = self.root
        while node.children:
            # A late find has had no time to gather visits, so those that lead to less are passed over.
            leading = [child for child in node.children.values() if child.value >= node.value]
            if not leading:
                break
            node = max(leading, key=lambda child: child.visits)
        return node.best

    def _select(self) -> list[Node]:
        trail = [node := self.root]
        while node.state is not None and (node.children or not node.solved):
            if node.waiting is None:
                advice, moves = self._advice(node.state, node.prefix), self._moves(node.state, node.prefix)
                unseen = (step for step in moves if step not in node.children)
                node.waiting = sorted(unseen, key=lambda step: moves[step] + advice.get(step, 0.0))
            # A solved move has nothing more to show, and must not keep the search from the others.
            children = [child for child in node.children.values() if node.solved or not child.solved]
            # Progressive widening: a node with many moves opens them as its visits grow.
            if (
                not node.solved
                and node.waiting
                and (not children or len(node.children) ** 2 <= 2 * node.visits)
            ):
                return [*trail, self._expand(node, node.waiting.pop())]
            reach, top = self.c * math.sqrt(math.log(node.visits)), -math.inf
            for child in children:
                bound = child.value + reach / child.visits**0.5 + child.advice / child.visits
                if bound >= top:
                    top, node = bound, child
            trail.append(node)
        return trail

    def _expand(self, node: Node, step: str) -> Node:
        assert node.state is not None
        advice = self._advice(node.state, node.prefix).get(step, 0.0)
        if step == EDGE:
            child = Node(node.prefix, None, advice)
        else:
            child = Node((*node.prefix, step), self.automaton.moves[node.state][step], advice)
        node.children[step] = child
        return child

    def _advice(self, state: int, prefix: Path) -> dict[str, float]:
        """How far each move falls short of the guide's favourite among those allowed."""
        if prefix not in self._advised:
            moves = self._moves(state, prefix)
            scores = {step: score for step, score in self.guide(prefix).items() if step in moves}
            top = max(scores.values(), default=0.0)
            self._advised[prefix] = {step: score - top for step, score in scores.items()}
        return self._advised[prefix]

    def _roll_out(self, node: Node) -> Path:
        path, state = node.prefix, node.state
        while state is not None:
            step = EDGE
            for step in self._moves(state, path):  # noqa: B007
                if self.random.random() >= WANDER:
                    break
            if step == EDGE:
                break
            path, state = (*path, step), self.automaton.moves[state][step]
        return path

    def _moves(self, state: int, prefix: Path) -> dict[str, float]:
        """Each move's score, best first. Equals come in a random order, not the declared one."""
        before = prefix[-1] if prefix else EDGE
        moves = self._ranked.get((state, before))
        if moves is None:
            scored = [(self.move_score(before, step), step) for step in self.automaton.moves[state]]
            if self.automaton.ends[state]:
                scored.append((0.0, EDGE))
            scored.sort(key=lambda move: (-move[0], self.random.random()))
            moves = self._ranked[state, before] = {step: score for score, step in scored}
        return moves

    def _back_up(self, trail: list[Node], path: Path) -> None:
        if path not in self.found:
            self.found[path] = self.value(path)
        value = self.found[path]
        solved = True
        for node in reversed(trail):
            solved = node.solved = node.solved or (solved and self._is_solved(node))
            node.visits += 1
            if value > node.value:
                node.value, node.best = value, path

    def _is_solved(self, node: Node) -> bool:
        if node.state is None or self.automaton.counts[node.state] == 1:
            return True
        moves = len(self.automaton.moves[node.state]) + self.automaton.ends[node.state]
        return len(node.children) == moves and all(child.solved for child in node.children.values())
