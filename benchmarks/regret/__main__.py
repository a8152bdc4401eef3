"""python -m benchmarks.regret [cost | speed]"""

import pathlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from benchmarks.regret.cost import cost_table
from benchmarks.regret.peers import PEERS, settings_for
from benchmarks.regret.players import Ours
from benchmarks.regret.report import Results, draw, publish, regret_table
from benchmarks.regret.results import MakeWorld, best_setting
from benchmarks.regret.speed import speed_table
from benchmarks.regret.tables import BadTable, Table, table_files
from benchmarks.regret.worlds import WORLDS
from trodden_learners.registry import LEARNERS

OUT = pathlib.Path(__file__).parents[1] / "out" / "regret"
EXTRA = "pip install -e '.[benchmarks]'"

Page = Annotated[
    pathlib.Path | None,
    typer.Option(exists=True, dir_okay=False, help="A Markdown page whose marked table is to be replaced."),
]

app = typer.Typer(add_completion=False)


def names(help_text: str) -> object:
    return typer.Option(help=f"{help_text} Repeat it for several.", metavar="NAME")


def chosen(wanted: list[str] | None, known: Iterable[str]) -> list[str]:
    known = list(known)
    if unknown := sorted(set(wanted or ()) - set(known)):
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return [name for name in known if not wanted or name in wanted]


@contextmanager
def table_errors() -> Iterator[None]:
    try:
        yield
    except BadTable as error:
        raise typer.BadParameter(str(error)) from error


@app.callback(invoke_without_command=True)
def compare(
    command: typer.Context,
    tables: Annotated[
        pathlib.Path | None, typer.Option(help="A folder of result tables to play too.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Plays of each simulated world.")] = 4,
    table_seeds: Annotated[int, typer.Option(min=1, help="Plays of each table.")] = 1,
    world: Annotated[list[str] | None, names("Only this world or table.")] = None,
    only: Annotated[list[str] | None, names("Only this learner or peer.")] = None,
    again: Annotated[list[str] | None, names("Drop this player's kept results, and measure anew.")] = None,
    out: Annotated[pathlib.Path, typer.Option(help="Where results are kept between runs.")] = OUT,
    page: Page = None,
) -> None:
    """Play Trodden's learners beside other libraries, print each one's regret, and draw the curves."""
    if command.invoked_subcommand:
        return
    players = chosen(only, [*LEARNERS, *PEERS])
    stale = chosen(again, players) if again else []
    for peer in [player for player in players if player in PEERS and find_spec(player) is None]:
        print(f"Leaving out {peer}, which is not installed: {EXTRA}", file=sys.stderr)
        players.remove(peer)
    if not players:
        raise typer.Exit(1)
    with table_errors():
        files = table_files(tables) if tables else {}
    real = {name: partial(Table, file) for name, file in files.items()}
    worlds: dict[str, MakeWorld] = {**WORLDS, **real}
    results: Results = {}
    for name in chosen(world, worlds):
        print(f"Playing {name}", file=sys.stderr)
        folder, plays = (out / "tables" / name, table_seeds) if name in real else (out / name, seeds)
        results[name] = {}
        for player in players:
            settings = (
                settings_for(player, worlds[name](0))
                if player in PEERS
                else {"default": partial(Ours, player)}
            )
            results[name][player] = best_setting(
                folder / player, worlds[name], settings, plays, player in stale
            )
    # Only `irl` reads demonstrations as such, so their world stays out of the others' mean and the page.
    parts: dict[str, Results] = {}
    for name, row in results.items():
        parts.setdefault("tables" if name in real else name if name == "experts" else "worlds", {})[name] = (
            row
        )
    for mark, part in parts.items():
        publish(regret_table(part), mark, None if mark == "experts" else page)
    for peer in filter(PEERS.__contains__, players):
        print(f"{peer}: " + "; ".join(f"{name} {row[peer].setting}" for name, row in results.items()))
    seconds = sum(result.seconds for row in results.values() for result in row.values())
    print(f"These results took {seconds:.0f} CPU seconds to measure.")
    if find_spec("matplotlib") is None:
        print(f"No curves drawn, since matplotlib is not installed: {EXTRA}", file=sys.stderr)
    else:
        draw(results, chart := out / "regret.png")
        print(f"Curves: {chart}")


@app.command()
def cost(
    table: Annotated[pathlib.Path, typer.Argument(help="A result table with path_mean_cost.")],
    learner: str = "auto",
    weight: Annotated[
        list[float] | None, typer.Option(min=0, help="A cost_weight to try. Repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1)] = 5,
    page: Page = None,
) -> None:
    """Show what cost_weight saves, and the success that it gives up."""
    with table_errors(), threadpool_limits(1):
        publish(
            cost_table(table, chosen([learner], LEARNERS)[0], weight or [0, 1, 3, 10, 30], seeds),
            "cost",
            page,
        )


@app.command()
def speed(
    only: Annotated[list[str] | None, names("Only this learner.")] = None,
    history: Annotated[int, typer.Option(min=0, help="Runs of random paths to learn from first.")] = 5000,
) -> None:
    """Time each learner's answer in a task of 6 stages of 10 tools."""
    with threadpool_limits(1):
        print(speed_table(chosen(only, LEARNERS), history))


if __name__ == "__main__":
    app()
