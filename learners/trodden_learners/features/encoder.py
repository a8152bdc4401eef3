"""Turns a context and a user into a row of numbers, whatever their scales and however keys come and go.

A category counts from its second sighting, so ids are ignored, and a number by its rank. Two or more numbers
also place a run among neighbourhoods (online k-means), which catch what they say only together.
"""

import math
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from trodden_learners.core.arrays import room_for
from trodden_learners.core.kernels import kernel
from trodden_learners.core.run import Context, Floats, Ints
from trodden_learners.core.saved import Array, Saved
from trodden_learners.features.text import OWN as OWN
from trodden_learners.features.text import VECTOR, unpacked
from trodden_learners.features.topics import Topics

# Every run has two columns: one for lasting effects, and one for passing ones.
ALWAYS, LATELY, FIRST_FREE = 0, 1, 2
# The sorts of column: one value of a key, a number's rank, how far that is from the middle, and so on.
CATEGORY, RANK, BEND, USER, NEIGHBOURHOOD = "category", "rank", "bend", "user", "neighbourhood"
TOPIC = "topic"
Column = tuple[str, str, str | bool]  # sort, key, value

MAX_COLUMNS = 768
MAX_VALUES = 64
MAX_TEXT = 100
# A coarse context has at most this many keys, and none with more values than this.
COARSE_KEYS, COARSE_VALUES = 3, 16
# Topics are kept for so many encoders of text.
MAX_ENCODERS = 3
MAX_SIGHTED = 256
SWEEP_EVERY, IDLE = 256, 512
SAMPLE_SIZE = 48
# The sample of a number's values spans about this many runs.
SAMPLE_SPAN = 2000
PER_NUMBER, NEAREST = 4, 3
BLUR = 1.5
# A number's ranks mean little before it has been seen this often.
SETTLED = 8
RANK_SCALE = 1.3
GOLDEN = 0.6180339887498949


class Encoder(Saved):
    stored = {
        "columns": dict[Column, int],
        "sighted": dict[Column, None],
        "values_held": dict[tuple[str, str], int],
        "turned_away": dict[tuple[str, str], None],
        "free": list[int],
        "runs": int,
        "keys": float,
        "width": int,
        "last_used": Array(float, "columns"),
        "sightings": Array(float, "columns"),
        "samples": Array(float, "sampled columns", "values"),
        "neighbourhoods": Array(np.intp, "neighbourhoods"),
        "centres": Array(float, "centres", "columns"),
        "crowding": list[int],
        "radius": float,
        "topics": dict[str, Topics],
    }
    added = {"topics": {}}
    renamed = {"crowding": "members"}
    max_neighbourhoods = 24

    def __init__(self) -> None:
        self.columns: dict[Column, int] = {}
        # A value gets a column at its second sighting, so that ids and the like never do.
        self.sighted: dict[Column, None] = {}
        self.values_held: dict[tuple[str, str], int] = {}
        self.turned_away: dict[tuple[str, str], None] = {}
        self.free: list[int] = []
        self.runs = 0
        # How many keys a run has, lately.
        self.keys = 1.0
        self.width = FIRST_FREE
        self.last_used = np.zeros(FIRST_FREE)
        self.sightings = np.zeros(FIRST_FREE)
        self.samples = np.zeros((0, SAMPLE_SIZE))
        # Each neighbourhood's column, centre and count of runs, and a run's usual distance from its own.
        self.neighbourhoods: Ints = np.zeros(0, np.intp)
        self.centres = np.zeros((0, FIRST_FREE))
        self.members: list[int] = []
        self.radius = 0.1
        # By encoder, the latest used last.
        self.topics: dict[str, Topics] = {}

    def encode(self, context: Context, user: str | None) -> Floats:
        return self._encode(context, user, None)

    def learn(self, context: Context, user: str | None, new: list[int]) -> Floats:
        """As `encode`, for a run. Columns that are given a new meaning are added to `new`."""
        self.runs += 1
        if not context and user is None:
            return self._encode(context, None, None)
        self.keys += (len(context) + (user is not None) - self.keys) / min(self.runs, 100)
        if self.runs % SWEEP_EVERY == 0 and self.turned_away:
            self._sweep()
        row = self._encode(context, user, new)
        self.last_used[row != 0] = self.runs
        return row

    def keys_in_use(self) -> int:
        recent = (self.last_used > self.runs - IDLE).tolist()
        keys = {key for (sort, key, _), at in self.columns.items() if recent[at] and sort != NEIGHBOURHOOD}
        return sum(not key.startswith(OWN) for key in keys)

    def trends(self) -> Floats:
        """Turns effects of the neighbourhoods into their slope along each rank, whose variance is a third."""
        shares = np.array(self.members) / max(sum(self.members), 1)
        trends: Floats = shares[:, None] * (self.centres - shares.dot(self.centres)) * (3 / RANK_SCALE)
        return trends

    def _encode(self, context: Context, user: str | None, new: list[int] | None) -> Floats:
        def find(column: Column) -> int | None:
            return None if new is None else self._admit(column, new)

        known = self.columns.get
        ones, ranks, bends, numbers = [ALWAYS, LATELY], [], [], []
        topics: dict[int, float] = {}
        for key, value in context.items():
            if key == VECTOR:
                topics = self._place_text(str(value), new)
                continue
            if isinstance(value, (str, bool)):
                if isinstance(value, str) and len(value) > MAX_TEXT:
                    value = _shortened(value)
                if at := known((CATEGORY, key, value)) or find((CATEGORY, key, value)):
                    ones.append(at)
                continue
            rank = known((RANK, key, "")) or find((RANK, key, ""))
            bend = known((BEND, key, "")) or find((BEND, key, ""))
            if rank and bend:
                ranks.append(rank)
                bends.append(bend)
                numbers.append(value)
        if user is not None and (at := known((USER, "", user)) or find((USER, "", user))):
            ones.append(at)
        wanted = min(PER_NUMBER * len(ranks), self.max_neighbourhoods) if len(ranks) > 1 else 0
        if len(self.neighbourhoods) < wanted and (
            at := find((NEIGHBOURHOOD, "", str(len(self.neighbourhoods))))
        ):
            self.neighbourhoods = np.append(self.neighbourhoods, at)
        row = np.zeros(self.width)
        for at in ones:
            row[at] = 1.0
        if topics:
            row[list(topics)] = list(topics.values())
        if ranks:
            columns, values, learning = (
                np.array(ranks + bends, np.intp),
                np.array(numbers, float),
                new is not None,
            )
            placed = _rank(row, columns, values, self.samples, self.sightings)
            if len(ranks) > 1:
                self._place_neighbourhood(row, columns[: len(ranks)], placed, learning)
            if learning:
                _sample(columns, values, self.samples, self.sightings, self.runs)
        return row

    def _place_text(self, marked: str, new: list[int] | None) -> dict[int, float]:
        """The cells of its topics. Each encoder has topics and columns of its own."""
        encoder, _, vector = marked.rpartition(" ")
        key, direction = f"{OWN}{encoder}/{len(vector)}", unpacked(vector)
        if new is not None:
            self.topics[key] = self.topics.pop(key) if key in self.topics else Topics(len(vector))
            if len(self.topics) > MAX_ENCODERS:
                self._forget_topics(next(iter(self.topics)))
        if (topics := self.topics.get(key)) is None:
            return {}
        cells = {}
        for number, value in enumerate(topics.place(direction).tolist(), 1):
            column = (TOPIC, key, str(number))
            if value and (at := self.columns.get(column) or (new is not None and self._admit(column, new))):
                cells[at] = value
        if new is not None:
            topics.learn(direction)
        return cells

    def _forget_topics(self, key: str) -> None:
        del self.topics[key]
        self.free += [self.columns.pop(column) for column in list(self.columns) if column[:2] == (TOPIC, key)]
        self.values_held.pop((TOPIC, key), None)

    def _place_neighbourhood(self, row: Floats, columns: Ints, ranks: Floats, learning: bool) -> None:
        """Online k-means, for what numbers say only together. A run belongs partly to its nearest few."""
        count = len(self.members)
        if learning and count < len(self.neighbourhoods) and self.sightings[columns[0]] >= SETTLED:
            self.centres = np.pad(self.centres, ((0, 1), (0, 0)))
            self.centres[count, columns] = ranks
            self.members.append(0)
        if not self.members:
            return
        offsets = ranks - self.centres.take(columns, 1)
        distances = np.vecdot(offsets, offsets)
        near = distances.argsort()[:NEAREST]
        nearest, distances = near[0], distances[near]
        if learning:
            self.members[nearest] += 1
            self.centres[nearest, columns] += offsets[nearest] / min(self.members[nearest], SAMPLE_SPAN)
            self.radius += (float(distances[0]) - self.radius) / min(self.runs, 100)
        shares = np.exp((distances[0] - distances) / (BLUR * self.radius + 1e-6))
        row[self.neighbourhoods[near]] = shares / math.sqrt(shares.dot(shares))

    def _admit(self, column: Column, new: list[int]) -> int | None:
        family = column[:2]
        if self.runs > 8 and column not in self.sighted:
            if len(self.sighted) >= MAX_SIGHTED * max(int(self.keys) // 32, 1):
                del self.sighted[next(iter(self.sighted))]
            self.sighted[column] = None
            return None
        if len(self.columns) >= MAX_COLUMNS or self.values_held.get(family, 0) >= MAX_VALUES:
            self.turned_away[family if len(self.columns) < MAX_COLUMNS else ("", "")] = None
            return None
        self.sighted.pop(column, None)
        at = self.free.pop() if self.free else FIRST_FREE + len(self.columns)
        self._widen(room_for(at + 1, self.width))
        if column[0] == RANK:
            if at >= len(self.samples):
                self.samples = np.pad(self.samples, ((0, self.width - len(self.samples)), (0, 0)))
            self.samples[at] = np.nan
        self.sightings[at] = self.centres[:, at] = 0
        self.last_used[at] = self.runs
        self.values_held[family] = self.values_held.get(family, 0) + 1
        self.columns[column] = at
        new.append(at)
        return at

    def _widen(self, width: int) -> None:
        if added := width - self.width:
            self.last_used, self.sightings = (np.pad(a, (0, added)) for a in (self.last_used, self.sightings))
            self.centres = np.pad(self.centres, ((0, 0), (0, added)))
            self.width = width

    def _sweep(self) -> None:
        """Free the columns that have lain idle while others were turned away."""
        full = ("", "") in self.turned_away
        for column, at in list(self.columns.items()):
            wanted = (full or column[:2] in self.turned_away) and column[0] != NEIGHBOURHOOD
            if wanted and self.runs - self.last_used[at] > IDLE:
                self.free.append(self.columns.pop(column))
        self.values_held = dict(Counter(column[:2] for column in self.columns))
        self.turned_away = {}


class PlainEncoder(Encoder):
    """Without neighbourhoods, whose centres move, so that a run encoded long ago can still be read."""

    max_neighbourhoods = 0

    def named(self, context: Context, user: str | None) -> dict[Column, float]:
        """As `encode`, by the columns' names."""
        row = self.encode(context, user).tolist()
        return {column: row[at] for column, at in self.columns.items()}

    def unranked(self, context: Context, row: Floats) -> dict[int, float]:
        """The cells that the context fills, with each number itself in place of its rank and bend."""
        cells = {at: row.item(at) for at in row.nonzero()[0].tolist() if at >= FIRST_FREE}
        for key, value in context.items():
            if not isinstance(value, (str, bool)):
                cells.pop(self.columns.get((BEND, key, ""), ALWAYS), None)
                if at := self.columns.get((RANK, key, "")):
                    cells[at] = float(value)
        return cells

    def coarse(self, context: Context, keys: Sequence[str] | None = None) -> list[tuple[str, Hashable]]:
        """A few keys' values, to index a table by. By default, the first keys by name that have few values.

        A number goes by its sign and power of ten, since its rank moves and a table's entries cannot.
        """
        if keys is None:
            few = (key for key, value in context.items() if self._has_few(key, value))
            keys = sorted(key for key in few if not key.startswith(OWN))[:COARSE_KEYS]
        return [(key, _magnitude(context[key])) for key in keys if key in context]

    def _has_few(self, key: str, value: str | float | bool) -> bool:
        if not isinstance(value, (str, bool)):
            return (RANK, key, "") in self.columns
        column = (CATEGORY, key, _shortened(value) if isinstance(value, str) else value)
        return column in self.columns and self.values_held[CATEGORY, key] <= COARSE_VALUES


@kernel
def _rank(row: Floats, columns: Ints, numbers: Floats, samples: Floats, sightings: Floats) -> Floats:
    """A number counts by its rank among earlier ones. `columns` are those of the ranks, then of the bends."""
    ranks = np.zeros(len(numbers))
    for at, number in enumerate(numbers):
        column, bend = columns[at], columns[len(numbers) + at]
        # Comparing cannot overflow.
        balance = np.count_nonzero(samples[column] < number) - np.count_nonzero(samples[column] > number)
        ranks[at] = balance / (min(sightings[column], SAMPLE_SIZE) + 1)
        row[column], row[bend] = RANK_SCALE * ranks[at], abs(ranks[at]) - 0.5
    return ranks


@kernel
def _sample(columns: Ints, numbers: Floats, samples: Floats, sightings: Floats, runs: int) -> None:
    """Reservoir sampling, with the golden ratio in place of chance."""
    for at, number in enumerate(numbers):
        seen = sightings[columns[at]]
        place = int(seen if seen < SAMPLE_SIZE else min(seen, SAMPLE_SPAN) * (runs * GOLDEN % 1))
        if place < SAMPLE_SIZE:
            samples[columns[at], place] = number
        sightings[columns[at]] = seen + 1


def rank_features(sample: Floats, numbers: Floats) -> tuple[Floats, Floats]:
    """The RANK and BEND columns for many values of one key, given the encoder's sample of that key."""
    known = np.sort(sample[~np.isnan(sample)])
    balance = known.searchsorted(numbers, "left") + known.searchsorted(numbers, "right") - len(known)
    ranks = balance / (len(known) + 1)
    return RANK_SCALE * ranks, np.abs(ranks) - 0.5


def label(column: Column) -> str:
    sort, key, value = column
    name = "(user)" if sort == USER else f"({key[1:]})" if key.startswith(OWN) else key
    return (
        f"{name} is high" if sort == RANK else f"{name} is extreme" if sort == BEND else f"{name} = {value}"
    )


def _shortened(text: str) -> str:
    return f"{text[:MAX_TEXT]}… {zlib.crc32(text.encode(errors='replace')):x}" if text[MAX_TEXT:] else text


def _magnitude(value: str | float | bool) -> Hashable:
    if isinstance(value, (str, bool)):
        return value
    return (bool(value > 0), math.floor(math.log10(abs(value)))) if value else ()
