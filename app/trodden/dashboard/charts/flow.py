"""Flow diagrams, of boxes for steps and ribbons for traffic.

`flow` has a column for each position and a ribbon for each path. Where paths are too many for that,
`step_map` has one box for each step and a ribbon for each transition.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from trodden_learners.core.run import Path

# In pixels, at the diagram's narrowest. It stretches sideways to fill its card.
CHARACTER, BOX_PADDING, COLUMN_GAP = 7.3, 18, 32
LINE_HEIGHT, ROW_GAP, ALL_TRAFFIC, THINNEST = 14, 12, 96, 2.0
# Columns are left out until it fits a laptop's screen.
MAX_WIDTH, MAX_COLUMNS = 1120, 12
LINE_CHARACTERS, MAX_LINES = 16, 4
# A map fits a phone. Its margins, in percent, are for the ribbons.
MAP_MARGIN, MAP_CHARACTERS, BUSIEST_ARC, ARC_GAP, LOOP_GAP = 26, 21, 18, 1.5, 10

# What a path passes through in a column: a step, a run of steps left out, or its own empty lane.
Stop = tuple[str, str | int]


class Box(NamedTuple):
    # `x` and `width` are in percent.
    x: float
    y: float
    width: float
    height: float
    lines: list[str]
    # None for steps that were left out.
    step: str | None
    note: str = ""


class Ribbon(NamedTuple):
    outline: str
    end_y: float
    # Of an outline that is stroked, and not filled.
    thickness: float = 0


class Node(NamedTuple):
    label: str
    # None for what is no step, such as the start.
    step: str | None = None
    note: str = ""


class Flow(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    # In the order of the paths given.
    ribbons: list[Ribbon]


def flow(paths: Sequence[Path], shares: Sequence[float]) -> Flow:
    """`paths` is not empty, and `shares` is each one's part of the traffic."""
    for columns in range(max(min(max(map(len, paths)), MAX_COLUMNS), 1), 0, -1):
        groups = _columns([_stops(number, path, columns) for number, path in enumerate(paths)])
        widths = [max(map(_width, group)) for group in groups]
        gap = max(COLUMN_GAP, 240 // columns)
        if (width := sum(widths) + gap * columns) <= MAX_WIDTH:
            break
    thickness = [max(share * ALL_TRAFFIC, THINNEST) for share in shares]
    heights = [{stop: _height(stop, own, thickness) for stop, own in group.items()} for group in groups]
    tallest = max(sum(column.values()) + ROW_GAP * len(column) for column in heights)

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
                        _lines(stop),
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
        stops[columns - 2 : -1] = [("note", "more steps")]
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


def _lines(stop: Stop, most: int = LINE_CHARACTERS) -> list[str]:
    """The label, broken after punctuation where it can be."""
    lines = [""]
    for word in re.findall(rf"[^\W_]{{1,{most}}}[\W_]?|.", str(stop[1])):
        if lines[-1] and len(lines[-1] + word) > most:
            lines.append("")
        lines[-1] += word
    return lines if len(lines) <= MAX_LINES else [*lines[: MAX_LINES - 1], "…" + lines[-1]]


def _width(stop: Stop) -> float:
    cells = max(sum(1 + (east_asian_width(letter) in "WF") for letter in line) for line in _lines(stop))
    return 0 if stop[0] == "lane" else cells * CHARACTER + BOX_PADDING


def _height(stop: Stop, members: list[int], thickness: list[float]) -> float:
    label = 16 if stop[0] == "lane" else LINE_HEIGHT * (len(_lines(stop)) + 1)
    return max(sum(thickness[member] for member in members) + 10, label)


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


def step_map(nodes: Mapping[str, Node], traffic: Mapping[tuple[str, str], int]) -> Flow:
    """The nodes from the top down. A ribbon, to be stroked, goes down on their right or up on their left."""
    place = {key: at for at, key in enumerate(nodes)}
    busiest = max(traffic.values(), default=1)
    thickness = {pair: max(BUSIEST_ARC * count / busiest, THINNEST) for pair, count in traffic.items()}
    room = {pair: own + (LOOP_GAP if pair[0] == pair[1] else ARC_GAP) for pair, own in thickness.items()}
    # For each node and side: the ends of ribbons there, as (the other node's place, ribbon, which end).
    ends: dict[tuple[str, bool], list[tuple[int, tuple[str, str], int]]] = defaultdict(list)
    for pair in traffic:
        for end in (0, 1):
            ends[pair[end], place[pair[1]] > place[pair[0]]].append((place[pair[1 - end]], pair, end))

    boxes, y = [], ROW_GAP / 2
    heights: dict[tuple[tuple[str, str], int], float] = {}
    for key, node in nodes.items():
        lines, sides = _lines(("step", node.label), MAP_CHARACTERS), [ends[key, False], ends[key, True]]
        needs = [sum(room[pair] for _, pair, _ in side) for side in sides]
        height = max(*needs, LINE_HEIGHT * (len(lines) + bool(node.note) + 1))
        for side, need in zip(sides, needs, strict=True):
            top = y + (height - need) / 2
            # Short ribbons lie inside long ones, so that few cross.
            for _, pair, end in sorted(side, key=lambda own: (_sign(own[0] - place[key]), -own[0])):
                heights[pair, end] = top + room[pair] / 2
                top += room[pair]
        boxes.append(
            Box(MAP_MARGIN, round(y), 100 - 2 * MAP_MARGIN, round(height), lines, node.step, node.note)
        )
        y += height + ROW_GAP

    def arc(pair: tuple[str, str]) -> Ribbon:
        span, start, end = place[pair[1]] - place[pair[0]], heights[pair, 0], heights[pair, 1]
        reach = 1.25 * MAP_MARGIN * (0.15 + 0.85 * (abs(end - start) / y) ** 0.6)
        x, bend = (
            (100 - MAP_MARGIN, 100 - MAP_MARGIN + reach) if span > 0 else (MAP_MARGIN, MAP_MARGIN - reach)
        )
        return Ribbon(
            f"M{x} {start:.1f}C{bend:.1f} {start:.1f} {bend:.1f} {end:.1f} {x} {end:.1f}",
            end,
            round(thickness[pair], 1),
        )

    return Flow(0, round(y - ROW_GAP / 2), boxes, list(map(arc, traffic)))


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
