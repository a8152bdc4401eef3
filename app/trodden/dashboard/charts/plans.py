"""Plans and delegation networks, laid out for the templates."""

from typing import NamedTuple

from trodden.domain.fields import Json
from trodden_learners.plans.chances import gains, weak_steps
from trodden_learners.plans.nodes import Address, Node

# A step is a weak spot by its gain against the weakest's, and never for less than LEAST_GAIN.
WEAK_SHARE, WATCH_SHARE, LEAST_GAIN = 0.75, 0.3, 0.001
COLUMN, ROW, MARGIN = 76, 46, 30


class Box(NamedTuple):
    node: Node
    children: list["Box"]
    gain: float
    # "poor", "fair" or "".
    tone: str
    weakest: bool


def boxes(plan: Node, worst_before: float = 0.0) -> Box:
    """A revised plan is coloured on the scale of the first, or it would look as weak as ever."""
    gain = gains(plan)
    weak = weak_steps(plan, gain)
    weakest = weak[0][0] if weak else None
    most = max(worst_before, 0.0 if weakest is None else gain[weakest])

    def box(node: Node, address: Address) -> Box:
        share = gain[address] / most if node.kind == "step" and gain[address] >= LEAST_GAIN else 0
        tone = "poor" if share >= WEAK_SHARE else "fair" if share >= WATCH_SHARE else ""
        children = [box(child, (*address, index)) for index, child in enumerate(node.children)]
        return Box(node, children, gain[address], tone, address == weakest and bool(tone))

    return box(plan, ())


def network(shape: Json) -> Json:
    """Generations run from left to right, and a chokepoint has a column of its own."""
    columns: dict[object, list[Json]] = {}
    for node in shape["nodes"]:
        columns.setdefault(node["generation"] if node["kind"] == "agent" else node["id"], []).append(node)
    height = 4 * ROW
    placed = {
        node["id"]: node
        | {"x": MARGIN + COLUMN * across, "y": height / 2 + ROW * (down - (len(column) - 1) / 2)}
        for across, column in enumerate(columns.values())
        for down, node in enumerate(column)
    }
    return {
        "width": 2 * MARGIN + COLUMN * (len(columns) - 1),
        "height": height,
        "nodes": list(placed.values()),
        "edges": [(placed[giver], placed[taker]) for giver, taker in shape["edges"]],
        "columns": [placed[column[0]["id"]] for column in columns.values()],
    }
