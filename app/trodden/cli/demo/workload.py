"""What the orchestrator needs to know of a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

Context = Mapping[str, str | int]
# Takes the step before's output, and what is known of the job. It raises when it cannot go on.
Tool = Callable[[Any, Context], Any]


@dataclass(frozen=True)
class Job:
    content: bytes
    # Only what is known before the file is opened.
    context: Context
    # What the file was written from. No tool sees it.
    truth: object


@dataclass(frozen=True)
class Workload:
    task: str
    new_job: Callable[[Random], Job]
    tools: Mapping[str, Tool]
    stages: Sequence[Sequence[str | None]]
    baseline: Mapping[str, Any] | None = None


def pick(random: Random, weights: Mapping[str, int]) -> str:
    return random.choices(list(weights), list(weights.values()))[0]
