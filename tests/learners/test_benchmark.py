"""The regret benchmark, on a tiny table."""

import gzip
import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from benchmarks.regret.__main__ import app
from benchmarks.regret.peers import PEERS
from benchmarks.regret.players import Ours, play
from benchmarks.regret.worlds import WORLDS

TABLE = {
    "paths": [["dear"], ["cheap"], ["broken"]],
    "path_mean_cost": [1.0, 0.001, 0.001],
    "rounds": 60,
    "yardstick": 1.0,
    "instances": [{"context": {"size": size}, "success": "110" if size else "100"} for size in range(4)],
}


@pytest.fixture
def table(tmp_path):
    file = tmp_path / "tiny.json.gz"
    file.write_bytes(gzip.compress(json.dumps(TABLE).encode()))
    return file


def rows(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    lines = [line.strip("| ").split(" | ") for line in result.stdout.splitlines() if line.startswith("|")]
    return {first.strip("`"): [cell.strip("*%") for cell in cells] for first, *cells in lines[2:]}


def regret(table, player, *more):
    folder = table.parent
    return float(
        rows(
            "--tables",
            folder,
            "--table-seeds",
            1,
            "--world",
            "tiny",
            "--only",
            player,
            "--out",
            folder,
            *more,
        )[player][0]
    )


@pytest.mark.parametrize("player", ["thompson", *PEERS])
def test_a_player_beats_choosing_at_random(table, player):
    if player in PEERS:
        pytest.importorskip(player)
    at_random = TABLE["rounds"] * (0 + 0.25 + 1) / 3
    assert regret(table, player) < 0.7 * at_random


def test_results_are_kept_until_asked_for_again(table):
    measured = regret(table, "ucb")
    kept = table.parent / "tables" / "tiny" / "ucb" / "default.0.json"
    kept.write_text(json.dumps({"rounds": 60, "curve": [0, 59], "seconds": 0}))
    assert regret(table, "ucb") == 59
    assert regret(table, "ucb", "--again", "ucb") == measured


def test_curves_are_drawn(table):
    pytest.importorskip("matplotlib")
    regret(table, "ucb")
    assert (table.parent / "regret.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", WORLDS)
def test_a_world_repeats_by_its_seed(name):
    first, second = (WORLDS[name](1) for _ in range(2))
    del first.jobs[30:], second.jobs[30:]
    played = list(play(first, Ours("ucb", first, 1)))
    assert played == list(play(second, Ours("ucb", second, 1)))
    assert all(0 <= lost < 1 for _, lost in played)
    assert any(lost for _, lost in played)


def test_a_cost_weight_buys_the_cheap_path(table):
    found = rows("cost", table, "--learner", "ucb", "--weight", 0, "--weight", 1, "--seeds", 1)
    assert float(found["1"][1]) < float(found["0"][1]) / 5


def test_a_learner_is_timed():
    assert list(rows("speed", "--only", "ucb", "--history", 10)) == ["ucb"]


def test_a_measured_table_replaces_the_one_in_a_page(table):
    page = table.parent / "page.md"
    page.write_text("Before\n<!-- cost -->\nstale\n<!-- /cost -->\nAfter\n")
    rows("cost", table, "--learner", "ucb", "--weight", 0, "--seeds", 1, "--page", page)
    text = page.read_text(encoding="utf-8")
    assert text.startswith("Before\n<!-- cost -->\n\n| `cost_weight` |")
    assert text.endswith(" |\n\n<!-- /cost -->\nAfter\n")
    assert "stale" not in text


def test_a_bad_table_is_named(table):
    table.write_bytes(gzip.compress(json.dumps(TABLE | {"paths": [["one"]]}).encode()))
    result = CliRunner().invoke(app, ["--tables", str(table.parent)], env={"COLUMNS": "500"})
    assert result.exit_code == 2
    assert "needs a 0 or a 1 for each path" in result.output


def test_irl_loses_far_less_when_it_is_told_which_runs_were_the_experts():
    class Untold(Ours):
        def learn(self, job, choice, run):
            super().learn(job, choice, replace(run, expert=False))

    def lost(kind):
        world = WORLDS["experts"](0)
        del world.jobs[300:]
        played = list(play(world, kind("irl", world, 0)))
        assert [regret for run, regret in played if run.expert] == [0] * 15
        return sum(regret for _, regret in played)

    assert lost(Ours) < 0.7 * lost(Untold)
