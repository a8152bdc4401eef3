"""What the model has learned, in plain values."""

from typing import Any

import numpy as np

from trodden_learners.auto.context import ALWAYS, CATEGORY, LATELY, NEIGHBOURHOOD, RANK, USER
from trodden_learners.auto.layout import SHARED
from trodden_learners.auto.model import Model, logistic
from trodden_learners.auto.view import View
from trodden_learners.core.run import EDGE, Floats

SHOWN = 20
# An effect is shown once it is this many log-odds, and this many standard deviations, from nothing.
LEAST_EFFECT, LEAST_DEVIATIONS = 0.4, 2.0


def learned(model: Model, context: Floats) -> dict[str, Any]:
    failures = model.named + model.unnamed
    risks = model.named / failures if model.uses_risks else 0.0
    crowd = model.crowd.weight
    view = model.risks if risks >= 0.5 else model.graded or model.whole
    mean, deviation = view.belief.mean, np.sqrt(view.belief.variances())
    clear = np.where(np.abs(mean) > np.maximum(LEAST_EFFECT, LEAST_DEVIATIONS * deviation), mean, 0)
    shape = model.layout.shape
    grid = clear[: shape.cells].reshape(shape.rows, -1)
    return {
        "views": {
            "steps_as_risks": risks * (1 - crowd),
            "whole_runs": (1 - risks) * (1 - crowd),
            "like_users": crowd,
        },
        "risky_steps": _risky_steps(model, view, context),
        "clashes": _clashes(model, clear[shape.cells :]),
        "context": _context(model, view),
        "changes": _largest(
            [
                {"step": step, "effect": float(grid[row, LATELY])}
                for step, row in model.layout.steps.numbers.items()
            ]
        ),
        "user_kinds": model.crowd.kind_sizes() if crowd > 0.5 else [],
    }


def _largest(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted((item for item in items if item["effect"]), key=lambda item: -abs(item["effect"]))[:SHOWN]


def _risky_steps(model: Model, view: View, context: Floats) -> list[dict[str, Any]]:
    """The steps that lower the odds most. Only failures that name steps tell a step's own chance."""
    shape = model.layout.shape
    effects = view.effects(shape, context)[0]
    passes = logistic(effects + effects[SHARED] + view.offset)
    return _largest(
        [
            {
                "step": step,
                "effect": float(effects[row]),
                "success": float(passes[row]) if view is model.risks else None,
            }
            for step, row in model.layout.steps.numbers.items()
            if effects[row] < 0 and view.belief.exposure[row * shape.columns + ALWAYS]
        ]
    )


def _clashes(model: Model, plain: Floats) -> list[dict[str, Any]]:
    return _largest(
        [
            {"steps": list(key), "effect": float(plain[at])}
            for key, at in model.layout.plain.numbers.items()
            if len(key) == 2 and key[0] != EDGE and plain[at] < 0
        ]
    )


def _context(model: Model, view: View) -> list[dict[str, Any]]:
    """Effects of the context on one step, or with no step on every path."""
    steps = {row: step for step, row in model.layout.steps.numbers.items()}
    shape, items = model.layout.shape, []
    grid = view.belief.mean[: shape.cells].reshape(shape.rows, -1)
    for (sort, key, value), column in model.layout.encoder.columns.items():
        if sort in (USER, NEIGHBOURHOOD) or (sort, key) not in view.telling_keys:
            continue
        when = {"is": value} if sort == CATEGORY else {"when": "high" if sort == RANK else "extreme"}
        for row in np.flatnonzero(np.abs(grid[:, column]) > LEAST_EFFECT).tolist():
            if row == SHARED or row in steps:
                items.append({"key": key, **when, "step": steps.get(row), "effect": float(grid[row, column])})
    return _largest(items)
