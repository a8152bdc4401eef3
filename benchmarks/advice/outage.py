"""A service is down, for one of three causes. The right move depends on more than the last step.

Only the probe's error tells the cause. Its remedy works only while the service is stopped, so another step
always comes between the two. Every remedy reports success, and a wrong one may do lasting harm. The agent
must itself say when it has finished.
"""

from collections.abc import Callable

import numpy as np

from trodden_learners.advice.history import Step

REMEDIES = {"disk is full": "free_disk", "bad release": "roll_back", "certificate expired": "renew"}
TOOLS = ["probe", "stop", *REMEDIES.values(), "start"]
MAX_CALLS = 16
TIMEOUT, HARM = 0.1, 0.4

# Gives the next step, or None to finish.
Agent = Callable[[list[Step]], str | None]


def play(agent: Agent, rng: np.random.Generator) -> tuple[list[Step], bool]:
    steps: list[Step] = []
    cause = list(REMEDIES)[rng.integers(len(REMEDIES))]
    running, mended, harmed = True, False, False
    while len(steps) < MAX_CALLS and (tool := agent(steps)) is not None:
        error = None
        if tool == "probe":
            error = "no answer" if harmed or (mended and not running) else None if mended else cause
        elif rng.random() < TIMEOUT:
            error = "timed out"
        elif tool in ("stop", "start"):
            running = tool == "start"
        elif not running:
            mended |= tool == REMEDIES[cause]
            harmed |= tool != REMEDIES[cause] and rng.random() < HARM
        steps.append(Step(tool, error is not None, error))
    return steps, running and mended and not harmed


def _following(plan: list[str], steps: list[Step]) -> str | None:
    done = sum(step.error != "timed out" for step in steps)
    return plan[done] if done < len(plan) else None


def expert(steps: list[Step]) -> str | None:
    return _following(["probe", "stop", REMEDIES[str(steps[0].error)], "start"], steps) if steps else "probe"


def by_last_step(steps: list[Step]) -> str | None:
    """With no memory of the probe, it tries every remedy in turn."""
    return _following(["stop", *REMEDIES.values(), "start"], steps)
