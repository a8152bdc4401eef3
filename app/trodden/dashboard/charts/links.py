"""The graph of links, laid out so that beliefs flow from left to right."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from trodden.domain.fields import Json

MOST_LINKS = 80
BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW, MARGIN = 150, 30, 250, 70, 4
# How far an arrow swings out, within a column and on its way back round a ring.
SWING, DIP = 62, 38
LABEL_CHARACTERS = 19

Point = tuple[float, float]


class Box(NamedTuple):
    name: str
    label: str
    x: int
    y: int
    missing: bool


class Arrow(NamedTuple):
    link: Json
    curve: str
    # Where its weight is written.
    x: float
    y: float


class Drawing(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int
    left_out: int
    box_size: tuple[int, int] = (BOX_WIDTH, BOX_HEIGHT)


def draw(links: Sequence[Json]) -> Drawing:
    drawn = links[:MOST_LINKS]
    missing = {link["learns_from"] for link in drawn if link["missing"]}
    boxes = {
        name: Box(name, _label(name), MARGIN + column * COLUMN, MARGIN + row * ROW, name in missing)
        for name, (column, row) in _places(drawn).items()
    }
    arrows = [_arrow(link, boxes[link["learns_from"]], boxes[link["task"]]) for link in drawn]
    width = max((box.x for box in boxes.values()), default=0) + BOX_WIDTH + SWING + MARGIN
    height = max((box.y for box in boxes.values()), default=0) + BOX_HEIGHT + DIP
    return Drawing(list(boxes.values()), arrows, width, height, len(links) - len(drawn))


def _label(name: str) -> str:
    """Tenants' tasks differ at either end, so the middle gives way."""
    half = LABEL_CHARACTERS // 2
    return name if len(name) <= LABEL_CHARACTERS else f"{name[:half]}…{name[-half:]}"


def _places(links: Sequence[Json]) -> dict[str, tuple[int, int]]:
    """A task's column is its distance from one that listens to nobody. Each group has rows of its own."""
    listeners: dict[str, list[str]] = {}
    groups: dict[str, set[str]] = {}
    for link in links:
        ends = link["learns_from"], link["task"]
        listeners.setdefault(ends[0], []).append(ends[1])
        joined = set(ends).union(*(groups.get(end, ()) for end in ends))
        groups |= dict.fromkeys(joined, joined)
    listening = {link["task"] for link in links}
    places: dict[str, tuple[int, int]] = {}
    top = 0
    for group in sorted({tuple(sorted(group)) for group in groups.values()}):
        heights: Counter[int] = Counter()
        queue = deque((name, 0) for name in group if name not in listening)
        while unplaced := [name for name in group if name not in places]:
            # A ring has no beginning, so any of its tasks will do.
            name, column = queue.popleft() if queue else (min(unplaced, key=lambda n: n not in listeners), 0)
            if name not in places:
                places[name] = column, top + heights[column]
                heights[column] += 1
                queue.extend((listener, column + 1) for listener in listeners.get(name, ()))
        top += max(heights.values())
    return places


def _arrow(link: Json, start: Box, end: Box) -> Arrow:
    right, middle = start.x + BOX_WIDTH, BOX_HEIGHT / 2
    points: list[Point]
    if end.x > start.x:
        half = (right + end.x) / 2
        points = [(x, start.y + middle) for x in (right, half)] + [(x, end.y + middle) for x in (half, end.x)]
    elif end.x == start.x:
        # Two that listen to each other must not share a line.
        swing, shift = (SWING, -8) if end.y > start.y else (SWING / 2, 8)
        leaves, arrives = start.y + middle + shift, end.y + middle - shift
        points = [(right, leaves), (right + swing, leaves), (right + swing, arrives), (right, arrives)]
    else:
        (x0, y0), (x1, y1) = ((box.x + BOX_WIDTH / 2, box.y + BOX_HEIGHT) for box in (start, end))
        low = max(y0, y1) + DIP
        points = [(x0, y0), (x0, low), (x1, low), (x1, y1)]
    # Arrows that fan out from one task are further apart near their ends.
    t = 0.7 if end.x > start.x else 0.5
    x, y = (
        round((1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d, 1)
        for a, b, c, d in zip(*points, strict=True)
    )
    first, *rest = (f"{across:g} {down:g}" for across, down in points)
    return Arrow(link, f"M{first} C{' '.join(rest)}", x, y)
