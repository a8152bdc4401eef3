"""Short ways to write plans, and to analyse them without a server."""

import json
from itertools import count
from pathlib import Path

from hypothesis import strategies as st
from typer.testing import CliRunner

from trodden.cli.main import app

EXAMPLES = Path(__file__).parents[2] / "examples" / "plans"


def step(name, p, **fields):
    return {"step": name, "p": p, **fields}


def steps(*chances, **fields):
    return [step(f"s{index}", p, **fields) for index, p in enumerate(chances)]


def chain(*chances, **fields):
    return {"sequence": steps(*chances, **fields)}


def branch(*ways, p=1):
    return {"branch": [{"share": share, "plan": plan} for share, plan in ways], "p": p}


def nested(levels, wrap=lambda plan: {"sequence": [plan]}):
    plan = step("core", 0.9)
    for _ in range(levels):
        plan = wrap(plan)
    return plan


def answer(request):
    result = CliRunner().invoke(app, ["analyze", "-", "--json"], json.dumps(request), catch_exceptions=False)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def analyse(plan, **fields):
    return answer({"plan": plan, **fields})


@st.composite
def plans(draw):
    """Groups of every kind, up to three deep."""
    names = count()

    def node(depth):
        kinds = ["sequence", "all", "fallback", "any", "branch", "checkpoint", "optional", "step"]
        kind = draw(st.sampled_from(kinds[: 7 if depth == 3 else 8])) if depth else "step"
        if kind == "step":
            p = draw(st.sampled_from([0.9, 0.5, 0.75, 0.3, 0.98, 1, 0]))
            cost, latency = draw(st.integers(0, 9)), draw(st.integers(1, 999))
            retries = draw(st.sampled_from([0, 0, 1, 2]))
            return step(f"s{next(names)}", p, retries=retries, cost=cost, latency_ms=latency)
        if kind == "checkpoint":
            return {kind: node(depth - 1), "retries": draw(st.integers(0, 2))}
        if kind == "optional":
            return {kind: node(depth - 1)}
        if kind == "branch":
            return branch((0.7, node(depth - 1)), (0.3, node(depth - 1)), p=draw(st.sampled_from([0.8, 1])))
        return {kind: [node(depth - 1) for _ in range(draw(st.integers(2, 3)))]}

    return node(3)
