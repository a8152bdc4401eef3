"""A task's latest runs, compressed, so that learners can catch up without the database."""

import zlib
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import orjson

from trodden_learners.core.run import Attempt, Run, StepDetail, path_of

MAX_RUNS = 5000
MAX_BYTES = 4 * 2**20
BLOCK_RUNS, BLOCK_BYTES = 100, 2**18
# Ends the line of a run that did, so that older lines read as they are.
GAVE_UP = "gave up"


class Block(NamedTuple):
    last_seq: int
    runs: int
    packed: bytes

    def lines(self) -> list[bytes]:
        return zlib.decompress(self.packed).splitlines()


def _line(seq: int, run: Run) -> bytes:
    details = list(map(tuple, run.details))
    head = (seq, run.expert, run.path, run.success, run.verdicts, run.reward, run.done)
    tail = (run.context, run.user, run.at, *map(tuple, run.tried), *[GAVE_UP] * run.gave_up)
    return orjson.dumps((*head, run.cost, run.seconds, details, *tail))


def _run(line: bytes) -> Run:
    _, expert, path, success, verdicts, reward, done, cost, seconds, *rest = orjson.loads(line)
    details, context, user, at, *tried = rest
    if gave_up := tried[-1:] == [GAVE_UP]:
        tried.pop()
    head = (path_of(path), success, tuple(verdicts), reward, done, cost, seconds)
    earlier = tuple(Attempt(path_of(path), failed_at, error) for path, failed_at, error in tried)
    return Run(*head, tuple(map(StepDetail._make, details)), context, user, expert, at, earlier, gave_up)


def _seq(line: bytes) -> int:
    return int(line[1 : line.index(b",")])


def _block(last_seq: int, lines: list[bytes]) -> Block:
    return Block(last_seq, len(lines), zlib.compress(b"\n".join(lines), 1))


def _replaced(lines: list[bytes], seq: int, run: Run | None) -> list[bytes]:
    others = [line for line in lines if _seq(line) != seq]
    return others if run is None else sorted([*others, _line(seq, run)], key=_seq)


class RecentRuns:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.open: list[bytes] = []
        # Runs up to this `seq` are only in the log.
        self.forgotten_to = 0
        self._open_bytes = 0

    def __len__(self) -> int:
        return sum(block.runs for block in self.blocks) + len(self.open)

    @property
    def nbytes(self) -> int:
        return sum(len(block.packed) for block in self.blocks) + self._open_bytes

    def add(self, seq: int, run: Run) -> None:
        # A copy, since orjson's bytes keep a buffer of a kilobyte or more.
        line = bytes(memoryview(_line(seq, run)))
        self.open.append(line)
        self._open_bytes += len(line)
        if len(self.open) >= BLOCK_RUNS or self._open_bytes >= BLOCK_BYTES:
            self.blocks.append(_block(seq, self.open))
            self._reopen([])
            while self.blocks and (len(self) - self.blocks[0].runs >= MAX_RUNS or self.nbytes > MAX_BYTES):
                self.forgotten_to = self.blocks.pop(0).last_seq

    def replace(self, seq: int, run: Run | None) -> None:
        """Puts a corrected run in the place of the first report; None removes it."""
        if seq <= self.forgotten_to:
            return
        for position, block in enumerate(self.blocks):
            if seq <= block.last_seq:
                self.blocks[position] = _block(block.last_seq, _replaced(block.lines(), seq, run))
                return
        self._reopen(_replaced(self.open, seq, run))

    def _reopen(self, lines: list[bytes]) -> None:
        self.open, self._open_bytes = lines, sum(map(len, lines))

    def after(self, seq: int) -> Iterator[tuple[int, Run]]:
        """Each run with its `seq`, in order of arrival."""
        if self._reaches_blocks(seq):
            for block in self.blocks:
                if block.last_seq > seq:
                    yield from ((own, _run(line)) for line in block.lines() if (own := _seq(line)) > seq)
        yield from ((_seq(line), _run(line)) for line in reversed(self._open_after(seq)))

    def size_after(self, seq: int) -> int:
        """About how many bytes those runs take, up to a block's."""
        return BLOCK_BYTES if self._reaches_blocks(seq) else sum(map(len, self._open_after(seq)))

    def _reaches_blocks(self, seq: int) -> bool:
        return bool(self.blocks) and seq < self.blocks[-1].last_seq

    def _open_after(self, seq: int) -> list[bytes]:
        """The newest first."""
        return list(takewhile(lambda line: _seq(line) > seq, reversed(self.open)))

    def latest(self, most: int = BLOCK_RUNS) -> list[Run]:
        """Oldest first. Only the newest block is unpacked."""
        return [
            _run(line) for line in [*(self.blocks[-1].lines() if self.blocks else ()), *self.open][-most:]
        ]

    def newest(self, most: int, after: int = 0) -> list[tuple[int, Run]]:
        """As `after` gives them. Older blocks are not unpacked."""
        count = len(self.open)
        for block in reversed(self.blocks):
            if count >= most:
                after = max(after, block.last_seq)
                break
            count += block.runs
        return list(self.after(after))[-most:]

    def dump(self) -> dict[str, Any]:
        blocks = [tuple(block) for block in self.blocks]
        return {"blocks": blocks, "open": b"\n".join(self.open), "forgotten_to": self.forgotten_to}

    @classmethod
    def load(cls, state: dict[str, Any]) -> "RecentRuns":
        self = cls()
        # Format 1 has a further field in the middle.
        self.blocks = [Block(last_seq, runs, packed) for last_seq, runs, *_, packed in state["blocks"]]
        self._reopen(state["open"].splitlines())
        self.forgotten_to = state["forgotten_to"]
        return self
