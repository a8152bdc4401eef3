"""A flow diagram: a column for each position, a box for each step there, and a ribbon for each path."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from trodden_learners.core.run import Path

# In pixels, at the diagram's narrowest. It stretches sideways to fill its card.
CHARACTER, BOX_PADDING, COLUMN_GAP = 7.3, 18, 40
BOX_HEIGHT, ROW_GAP, ALL_TRAFFIC, THINNEST = 28, 12, 96, 2.0
MAX_COLUMNS, MAX_LABEL = 10, 28

# What a path passes through in a column: a step, a run of steps left out, or its own empty lane.
Stop = tuple[str, str | int]


class Box(NamedTuple):
    # `x` and `width` are in percent.
    x: float
    y: float
    width: float
    height: float
    label: str
    # None for steps that were left out.
    step: str | None


class Ribbon(NamedTuple):
    outline: str
    end_y: float


class Flow(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    # In the order of the paths given.
    ribbons: list[Ribbon]


def flow(paths: Sequence[Path], shares: Sequence[float]) -> Flow:
    """`paths` is not empty, and `shares` is each one's part of the traffic."""
    columns = max(min(max(map(len, paths)), MAX_COLUMNS), 1)
    stops = [_stops(number, path, columns) for number, path in enumerate(paths)]
    thickness = [max(share * ALL_TRAFFIC, THINNEST) for share in shares]
    groups = _columns(stops)
    heights = [{stop: _height(stop, own, thickness) for stop, own in group.items()} for group in groups]
    tallest = max(sum(column.values()) + ROW_GAP * len(column) for column in heights)
    widths = [max(map(_width, group)) for group in groups]
    gap = max(COLUMN_GAP, 240 // columns)
    width = sum(widths) + gap * columns

    boxes: list[Box] = []
    # For each path and column: the left and right of its level stretch, and its top.
    stretches: list[list[tuple[float, float, float]]] = [[] for _ in paths]
    x = 0.0
    for group, sizes, box_width in zip(groups, heights, widths, strict=True):
        spacing = (tallest - sum(sizes.values())) / len(sizes)
        y, left, right = spacing / 2, 100 * x / width, 100 * (x + box_width) / width
        for stop, members in group.items():
            if stop[0] != "lane":
                step = str(stop[1]) if stop[0] == "step" else None
                boxes.append(
                    Box(
                        round(left, 2),
                        round(y),
                        round(right - left, 2),
                        round(sizes[stop]),
                        _label(stop),
                        step,
                    )
                )
            top = y + (sizes[stop] - sum(thickness[member] for member in members)) / 2
            for member in members:
                stretches[member].append((left, right, top))
                top += thickness[member]
            y += sizes[stop] + spacing
        x += box_width + gap
    ribbons = [_ribbon(own, thick) for own, thick in zip(stretches, thickness, strict=True)]
    return Flow(round(width), round(tallest), boxes, ribbons)


def _stops(number: int, path: Path, columns: int) -> list[Stop]:
    """The last is the path's own end."""
    stops: list[Stop] = [("step", step) for step in path] or [("note", "no tools")]
    if len(stops) > columns:
        stops[columns - 2 : -1] = [("note", f"{len(stops) - columns + 1} more steps")]
    return [*stops, *[("lane", number)] * (columns + 1 - len(stops))]


def _columns(stops: list[list[Stop]]) -> list[dict[Stop, list[int]]]:
    """Each column's stops from the top, with their paths. A stop stays near where its paths came from."""
    order = sorted(
        range(len(stops)),
        key=lambda own: [
            next(at for at, other in enumerate(stops) if other[:depth] == stops[own][:depth])
            for depth in range(1, len(stops[own]) + 1)
        ],
    )
    columns = []
    for column in range(len(stops[0])):
        group: dict[Stop, list[int]] = {}
        for member in order:
            group.setdefault(stops[member][column], []).append(member)
        place = {stop: sum(map(order.index, own)) / len(own) for stop, own in group.items()}
        columns.append({stop: group[stop] for stop in sorted(group, key=place.__getitem__)})
        order = [member for own in columns[-1].values() for member in own]
    return columns


def _label(stop: Stop) -> str:
    text = str(stop[1])
    return text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"


def _width(stop: Stop) -> float:
    cells = sum(2 if east_asian_width(character) in "WF" else 1 for character in _label(stop))
    return 0 if stop[0] == "lane" else cells * CHARACTER + BOX_PADDING


def _height(stop: Stop, members: list[int], thickness: list[float]) -> float:
    return max(sum(thickness[member] for member in members) + 10, 16 if stop[0] == "lane" else BOX_HEIGHT)


def _ribbon(stretches: list[tuple[float, float, float]], thickness: float) -> Ribbon:
    def edge(corners: list[tuple[float, float]]) -> str:
        curves = (
            f"C{(x + to_x) / 2:.2f} {y:.1f} {(x + to_x) / 2:.2f} {to_y:.1f} {to_x:.2f} {to_y:.1f}"
            for (x, y), (to_x, to_y) in pairwise(corners)
        )
        return f"{corners[0][0]:.2f} {corners[0][1]:.1f}" + "".join(curves)

    top = [(x, y) for left, right, y in stretches for x in (left, right)]
    bottom = [(x, y + thickness) for x, y in reversed(top)]
    return Ribbon(f"M{edge(top)}L{edge(bottom)}Z", round(top[-1][1] + thickness / 2, 1))
