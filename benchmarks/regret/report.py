"""Results as Markdown tables and as curves."""

import math
import pathlib
import statistics
import sys
from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.regret.peers import PEERS
from benchmarks.regret.results import Result

# World → player → result.
Results = dict[str, dict[str, Result]]

PEER_COLOURS = dict(zip(PEERS, ("#d55e00", "#cc79a7", "#e69f00"), strict=True))
COLUMNS = 3


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def publish(table: str, name: str, page: pathlib.Path | None) -> None:
    """Print the table, and put it between the page's marks of this name."""
    print(table, end="\n\n")
    if page is None:
        return
    before, opening, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
    _, closing, after = rest.partition(f"<!-- /{name} -->")
    if not closing:
        sys.exit(f"{page} needs the lines <!-- {name} --> and <!-- /{name} --> round the table's place")
    page.write_text(f"{before}{opening}\n{table}\n\n{closing}{after}", encoding="utf-8")


def regret_table(results: Results) -> str:
    """The least regret in each world is bold. The last column is a geometric mean, over the best peer's."""
    players = list(next(iter(results.values())))
    peers = [player for player in players if player in PEERS]

    def row(player: str) -> list[str]:
        cells, ratios = [player if player in PEERS else f"`{player}`"], []
        for world in results.values():
            result = world[player]
            text = f"{result.regret:.0f}" + (f" ±{result.error:.0f}" if len(result.curves) > 1 else "")
            cells.append(f"**{text}**" if result.regret <= min(r.regret for r in world.values()) else text)
            if peers:
                # On a table a lucky player can beat the yardstick.
                ratios.append(max(result.regret, 1) / max(min(world[peer].regret for peer in peers), 1))
        return cells + ([f"{statistics.geometric_mean(ratios):.2f}"] if peers else [])

    return markdown(["learner", *results, *(["÷ best peer"] if peers else [])], map(row, players))


def draw(results: Results, file: pathlib.Path) -> None:
    """A panel for each world: `auto`, the best of our others and the peers, with the rest in grey."""
    from matplotlib.figure import Figure

    rows = math.ceil(len(results) / COLUMNS)
    figure = Figure(figsize=(4 * COLUMNS, 2.8 * rows), layout="constrained")
    for number, (name, world) in enumerate(results.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number)
        others = sorted(world.keys() - {"auto", *PEERS}, key=lambda player: world[player].regret)
        colours = {"auto": "#0072b2"} | dict.fromkeys(others[:1], "#009e73") | PEER_COLOURS
        for player, result in world.items():
            curve = result.curves.mean(axis=0)
            runs = np.linspace(0, result.rounds, len(curve))
            if player in colours:
                style = "--" if player in PEERS else "-"
                axes.plot(runs, curve, style, color=colours[player], label=player, linewidth=1.8)
            else:
                axes.plot(runs, curve, color="#d8d8d8", linewidth=0.7, zorder=1)
        top = max(result.regret for player, result in world.items() if player in colours)
        axes.set(title=name, xlabel="runs", ylabel="successes lost", ylim=(0, 1.3 * max(top, 1)))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=7, frameon=False, loc="upper left")
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=90)
