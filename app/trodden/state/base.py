"""What the trimmed start of a log taught: the state and the learners, as they stood at its end."""

import logging
from collections.abc import Iterable
from typing import Any

import orjson

from trodden.domain.entries import EXPIRED, Entry
from trodden.domain.fields import Json
from trodden.domain.reading import readable, readable_run
from trodden.state import archive
from trodden.state.task_state import FORMAT as STATE_FORMAT
from trodden.state.task_state import TaskState
from trodden_learners.core.learner import Observer, Params
from trodden_learners.registry import OBSERVERS

# Nothing can make a base again, so every format that was ever written must stay readable.
FORMAT = 1

logger = logging.getLogger(__name__)


class Base:
    def __init__(self, state: TaskState) -> None:
        self.state = state
        # By name: the `params` that it learned with, and its dump.
        self._learners: Json = {}
        # Digests of the values that several users were found to share, the latest last.
        self.shared: list[int] = []

    @property
    def learners(self) -> list[str]:
        return [name for name in self._learners if name in OBSERVERS]

    def start(self, learner: Observer[Any]) -> None:
        """Brings a blank learner to the base's end. One that was not kept starts from the counts."""
        kept = self._learners.get(learner.name)
        if kept and kept["params"] == _set_in(learner.params):
            try:
                return learner.load(kept["state"])
            except ValueError as error:
                logger.warning("Task %r starts a learner from its counts: %s", self.state.name, error)
        learner.prime(self.state.evidence_before_recent())
        for _, run in self.state.recent.after(0):
            learner.take(run)
        return None

    def take_in(self, entries: Iterable[Entry], wanted: dict[str, Params]) -> None:
        """Folds the next entries, and from now on keeps the `wanted` learners."""
        made = (OBSERVERS[name](self.state.evidence, params) for name, params in wanted.items())
        learners = [learner for learner in made if learner.stored]
        for learner in learners:
            self.start(learner)
        for entry in entries:
            outcome = readable(entry.body) if entry.kind == EXPIRED else None
            if outcome is not None and (run := readable_run(outcome)) is not None:
                for learner in learners:
                    try:
                        learner.take(run)
                    except Exception:
                        logger.exception("The learner %s failed on a run, and passed it over", learner.name)
                # The state would keep each of its latest texts' vectors, and does not learn from them.
                if outcome.get("text_features", {}).pop("vector", None):
                    entry = entry._replace(body=outcome)
            self.state.fold(entry)
        self._learners = {
            learner.name: {"params": _set_in(learner.params), "state": learner.dump()} for learner in learners
        }

    def encode(self) -> bytes:
        return archive.encode(
            {
                "state": self.state.dump(),
                "state_format": STATE_FORMAT,
                "learners": self._learners,
                "shared": self.shared,
            }
        )

    @classmethod
    def decode(cls, task_id: int, name: str, format: int, blob: bytes) -> "Base":
        parts = archive.decode(blob) if format <= FORMAT else {}
        if not parts or parts["state_format"] > STATE_FORMAT:
            raise ValueError("a later release wrote it")
        self = cls(TaskState.load(task_id, name, parts["state"], parts["state_format"]))
        self._learners, self.shared = parts["learners"], parts["shared"]
        return self


def _set_in(params: Params) -> Any:
    """Without the defaults, so that a release which adds a parameter still finds its learner."""
    return orjson.loads(params.model_dump_json(exclude_defaults=True))
