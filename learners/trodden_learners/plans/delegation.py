"""How much of a person's intent survives when agents hand work on. The weights are arbitrary."""

from dataclasses import dataclass
from math import floor
from typing import Literal, NamedTuple

# A verified chokepoint wins back this share of what has drifted.
RECOVERY = 0.25
LOWEST_HORI, HIGHEST_HORI = 5.0, 98.5
WIDEST_GENERATION = 4


class Delegate(NamedTuple):
    id: str
    kind: Literal["human", "agent", "chokepoint"]
    # A chokepoint stands after this generation.
    generation: int
    retention: float


def _rounded(value: float, places: int) -> float:
    """Halves go up, as they do by hand."""
    return float(floor(value * 10**places + 0.5 + 1e-9) / 10**places)


@dataclass(frozen=True)
class Chain:
    human_weight: float
    efficiency: float
    drift: float
    generations: int
    chokepoint: bool

    def retention_at(self, generation: int) -> float:
        base = (1 - self.drift) ** generation
        return _rounded(base + self.chokepoint * RECOVERY * (1 - base), 2)

    def divergence_at(self, generation: int) -> float:
        return _rounded(1 - self.retention_at(generation), 2)

    @property
    def hori(self) -> float:
        """The Human Operational Relevance Index."""
        retention = self.retention_at(self.generations)
        score = 50 * self.human_weight + 40 * retention - 30 * self.efficiency * self.drift
        return _rounded(min(max(score + 15 * self.chokepoint, LOWEST_HORI), HIGHEST_HORI), 1)

    def network(self) -> tuple[list[Delegate], list[tuple[str, str]]]:
        """An illustration: its members, and who hands work to whom. Chokepoints are midway and at the end."""
        layer = [Delegate("human", "human", 0, 1.0)]
        members, edges = list(layer), list[tuple[str, str]]()
        checked = [(self.generations + 1) // 2, self.generations] if self.chokepoint else []
        for generation in range(1, self.generations + 1):
            width, retention = min(generation + 1, WIDEST_GENERATION), self.retention_at(generation)
            agents = [
                Delegate(f"agent-{generation}-{n + 1}", "agent", generation, retention) for n in range(width)
            ]
            edges += [(layer[n * len(layer) // width].id, agent.id) for n, agent in enumerate(agents)]
            members += agents
            layer = agents
            for number, after in enumerate(checked, 1):
                if after == generation:
                    gate = Delegate(f"chokepoint-{number}", "chokepoint", generation, retention)
                    edges += [(member.id, gate.id) for member in layer]
                    members.append(gate)
                    layer = [gate]
        return members, edges
