"""A task's latest runs, compressed, from which any learner can be built without the database."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from trodden_learners.core.run import Run, StepDetail

MAX_RUNS = 5000
MAX_BYTES = 4 * 2**20
MAX_OLDER_EXPERTS = 500
BLOCK_RUNS, BLOCK_BYTES = 100, 2**18


class Block(NamedTuple):
    last_seq: int
    runs: int
    has_experts: bool
    packed: bytes

    def lines(self) -> list[bytes]:
        return zlib.decompress(self.packed).splitlines()


def _line(seq: int, run: Run) -> bytes:
    details = [tuple(detail) for detail in run.details]
    head = (seq, run.expert, run.path, run.success, run.verdicts, run.reward, run.done)
    return orjson.dumps((*head, run.cost, run.seconds, details, run.context, run.user, run.at))


def _run(line: bytes) -> Run:
    _, expert, path, success, verdicts, *measures, details, context, user, at = orjson.loads(line)
    reward, done, cost, seconds = measures
    steps = tuple(StepDetail(*detail) for detail in details)
    return Run(
        tuple(path), success, tuple(verdicts), reward, done, cost, seconds, steps, context, user, expert, at
    )


def _seq(line: bytes) -> int:
    return int(line[1 : line.index(b",")])


def _is_expert(line: bytes) -> bool:
    return line.startswith(b"true", line.index(b",") + 1)


def _block(last_seq: int, lines: list[bytes]) -> Block:
    return Block(last_seq, len(lines), any(map(_is_expert, lines)), zlib.compress(b"\n".join(lines), 1))


def _replaced(lines: list[bytes], seq: int, run: Run | None) -> list[bytes]:
    others = [line for line in lines if _seq(line) != seq]
    return others if run is None else sorted([*others, _line(seq, run)], key=_seq)


class RecentRuns:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.open: list[bytes] = []
        # Runs up to this `seq` are known only by their counts, except demonstrations, which are rare.
        self.forgotten_to = 0
        self.experts: list[bytes] = []
        self._open_bytes = 0

    def __len__(self) -> int:
        return sum(block.runs for block in self.blocks) + len(self.open)

    @property
    def nbytes(self) -> int:
        return (
            sum(len(block.packed) for block in self.blocks) + self._open_bytes + sum(map(len, self.experts))
        )

    def add(self, seq: int, run: Run) -> None:
        # A copy, since orjson's bytes keep a buffer of a kilobyte or more.
        line = bytes(memoryview(_line(seq, run)))
        self.open.append(line)
        self._open_bytes += len(line)
        if len(self.open) >= BLOCK_RUNS or self._open_bytes >= BLOCK_BYTES:
            self.blocks.append(_block(seq, self.open))
            self.open, self._open_bytes = [], 0
            while self.blocks and (len(self) - self.blocks[0].runs >= MAX_RUNS or self.nbytes > MAX_BYTES):
                self._forget_oldest()

    def _forget_oldest(self) -> None:
        oldest = self.blocks.pop(0)
        self.forgotten_to = oldest.last_seq
        if oldest.has_experts:
            self._keep_experts([*self.experts, *filter(_is_expert, oldest.lines())])

    def _keep_experts(self, lines: list[bytes]) -> None:
        self.experts = lines[-MAX_OLDER_EXPERTS:]
        while sum(map(len, self.experts)) > MAX_BYTES // 4:
            del self.experts[0]

    def replace(self, seq: int, run: Run | None) -> None:
        """Puts a corrected run in the place of the first report; None removes it."""
        if seq <= self.forgotten_to:
            self._keep_experts(_replaced(self.experts, seq, run if run and run.expert else None))
            return
        for position, block in enumerate(self.blocks):
            if seq <= block.last_seq:
                self.blocks[position] = _block(block.last_seq, _replaced(block.lines(), seq, run))
                return
        self.open = _replaced(self.open, seq, run)

    def __iter__(self) -> Iterator[Run]:
        """In order of arrival."""
        return map(_run, self._lines())

    def numbered(self) -> Iterator[tuple[int, Run]]:
        return ((_seq(line), _run(line)) for line in self._lines())

    def _lines(self) -> Iterator[bytes]:
        yield from self.experts
        for block in self.blocks:
            yield from block.lines()
        yield from self.open

    def dump(self) -> dict[str, Any]:
        return {
            "blocks": [tuple(block) for block in self.blocks],
            "open": b"\n".join(self.open),
            "experts": b"\n".join(self.experts),
            "forgotten_to": self.forgotten_to,
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> "RecentRuns":
        self = cls()
        self.blocks = [Block(*block) for block in state["blocks"]]
        self.open, self._open_bytes = state["open"].splitlines(), len(state["open"])
        self.experts, self.forgotten_to = state["experts"].splitlines(), state["forgotten_to"]
        return self
