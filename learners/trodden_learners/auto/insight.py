"""What the model has learned, in plain values."""

import math
from typing import Any

import numpy as np

from trodden_learners.auto.layout import SHARED
from trodden_learners.auto.model import Model, logistic
from trodden_learners.auto.view import View
from trodden_learners.core.run import EDGE, Floats
from trodden_learners.features.encoder import ALWAYS, CATEGORY, LATELY, NEIGHBOURHOOD, OWN, RANK, USER, Column

SHOWN = 20
# An effect is shown once it is this many log-odds, and this many standard deviations, from nothing.
LEAST_EFFECT, LEAST_DEVIATIONS = 0.4, 2.0
# A key is shown once the runs favour it by this log of a Bayes factor, and more among many keys.
LEAST_SUPPORT = 3.0


def learned(model: Model, context: Floats) -> dict[str, Any]:
    failures = model.named + model.unnamed
    risks = model.named / failures if model.uses_risks else 0.0
    like_users = model.user_clusters.weight
    view = model.risks if risks >= 0.5 else model.graded or model.whole
    mean, deviation = view.belief.mean, np.sqrt(view.belief.variances())
    clear = np.where(np.abs(mean) > np.maximum(LEAST_EFFECT, LEAST_DEVIATIONS * deviation), mean, 0)
    shape = model.layout.shape
    grid = clear[: shape.cells].reshape(shape.rows, -1)
    return {
        "views": {
            "steps_as_risks": risks * (1 - like_users),
            "whole_runs": (1 - risks) * (1 - like_users),
            "like_users": like_users,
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
        "user_kinds": model.user_clusters.kind_sizes() if like_users > 0.5 else [],
    }


def _largest(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted((item for item in items if item["effect"]), key=lambda item: -abs(item["effect"]))[:SHOWN]


def _risky_steps(model: Model, view: View, context: Floats) -> list[dict[str, Any]]:
    """The steps that lower the odds most. Only failures that name steps tell a step's own chance."""
    shape = model.layout.shape
    effects = view.effects(shape, context)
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
    """For the keys that clearly matter, their effects on one step, or with no step on every path."""
    shape, encoder = model.layout.shape, model.layout.encoder
    columns = encoder.columns
    steps = {SHARED: None} | {row: step for step, row in model.layout.steps.numbers.items()}
    rows = np.array(list(steps))
    by_key: dict[str, list[Column]] = {}
    for column in columns:
        if column[0] not in (USER, NEIGHBOURHOOD) and not column[1].startswith(OWN):
            by_key.setdefault(column[1], []).append(column)
    needed = LEAST_SUPPORT + math.log(max(len(by_key), 1))
    near = rows[:, None] * shape.columns + encoder.neighbourhoods[: len(encoder.members)]
    # What has been learned of neighbourhoods is told through the numbers that set them apart.
    borrowed = view.belief.mean[near].dot(encoder.trends())
    items = []
    for key, own in by_key.items():
        ats = [columns[column] for column in own]
        weights = rows[:, None] * shape.columns + ats
        effects = view.belief.mean[weights] + borrowed[:, ats]
        tested = [weights]
        if np.abs(borrowed[:, ats]).max() > LEAST_EFFECT / 2 and np.abs(effects).max() > LEAST_EFFECT:
            tested.append(np.hstack((weights, near)))
        if max(view.belief.support(each.ravel()) for each in tested) < needed:
            continue
        for row, at in np.argwhere(np.abs(effects) > LEAST_EFFECT / 2).tolist():
            sort, _, value = own[at]
            when = {"is": value} if sort == CATEGORY else {"when": "high" if sort == RANK else "extreme"}
            items.append({"key": key, **when, "step": steps[rows[row]], "effect": float(effects[row, at])})
    return _largest(items)
