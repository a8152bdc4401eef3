"""The file that holds tasks' settings and blocks: reading it, writing it, and showing how two differ."""

import difflib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import yaml
from pydantic import Field

from trodden.domain import documents
from trodden.domain.documents import Place
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, Name, Reason, Schema, Time, check_task_name
from trodden.domain.limits import ACTIVE_BLOCKS, CONFIG_BYTES
from trodden.domain.scope import Patterns, TaskScope
from trodden.domain.settings import DECLARATIONS, DEFAULTS, Settings, TaskChange, checked_declaration
from trodden.domain.times import seconds_of
from trodden.domain.validation import validate
from trodden_learners.core.space import PathSpace

SOURCE = "file"
MAX_TASKS = 2000
# The settings, and the parts of settings, that hold names.
_OF_NAMES = {"paths", "stages", "start", "edges", "end", "links", "learner", "by", "reason"}


def _is_typed(place: Place) -> bool:
    if len(place) < 3 or place[0] != "tasks":
        return False
    return _OF_NAMES.isdisjoint(place[2:4] if place[2] in ("graph", "baseline") else place[2:3])


CONFIGS = documents.Kind(
    plural="settings",
    max_bytes=CONFIG_BYTES,
    max_values=200_000,
    is_typed=_is_typed,
    too_large="Give each team's tasks a file of their own.",
    too_deep="it is nested far deeper than any setting is.",
    circular="Remove it.",
)


class BlockEntry(Schema):
    step: Name
    tasks: Patterns | None = Field(None, description="Where it holds; by default, in all the key's tasks.")
    reason: Reason | None = None
    expires_at: Time | None = Field(None, description="Once it has passed, the entry counts as left out.")


class _Outline(Schema):
    tasks: dict[str, Any] | None = Field(None, max_length=MAX_TASKS)
    blocks: list[Any] | None = Field(None, max_length=ACTIVE_BLOCKS)


class WantedTask(NamedTuple):
    place: Place
    # Every setting, with None for those that are reset.
    changes: Json
    declared: PathSpace | None
    reason: str | None


class ConfigFile:
    """All that can be checked without the database is, and each refusal names its line."""

    def __init__(self, content: bytes, scope: TaskScope) -> None:
        self._text = documents.decoded(content, SOURCE, CONFIGS)
        document = documents.from_json_or_yaml(self._text, SOURCE, CONFIGS)
        if not isinstance(document, dict):
            state = "empty" if document is None else "no mapping"
            raise invalid(
                SOURCE, f"it is {state}. Begin it with `tasks:`, as `trodden export --config` does."
            )
        with self.at(()):
            # As in a Compose file, these hold what anchors stand for.
            outline = validate({k: v for k, v in document.items() if not k.startswith("x-")}, _Outline)
        self.tasks: dict[str, WantedTask] = {}
        for name, settings in (outline.tasks or {}).items():
            with self.at(("tasks", name)):
                self._read_task(name, settings, scope)
        # None if the file says nothing of them.
        self.blocks: dict[tuple[str, TaskScope], BlockEntry] | None = None
        if "blocks" in document:
            self.blocks = {}
            for position, entry in enumerate(outline.blocks or ()):
                with self.at(("blocks", position)):
                    _add_block(self.blocks, validate(_mapping(entry, "step: fetch"), BlockEntry), scope)

    def _read_task(self, written: str, settings: object, scope: TaskScope) -> None:
        try:
            name = check_task_name(written)
        except ValueError as error:
            raise invalid("name", str(error)) from None
        scope.check_write(name)
        if name in self.tasks:
            raise invalid("name", "the task is given twice, in two spellings. Keep one.")
        change = validate(_mapping({} if settings is None else settings, "attempts: 2"), TaskChange)
        given = change.changes()
        changes = {
            key: None if given.get(key) == usual else given.get(key) for key, usual in DEFAULTS.items()
        }
        declared = checked_declaration(changes) if any(changes[kind] for kind in DECLARATIONS) else None
        self.tasks[name] = WantedTask(("tasks", written), changes, declared, change.reason)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            raise self.placed(problem, place) from None

    def placed(self, problem: Problem, place: Place) -> Problem:
        line = documents.line_of(self._text, place, problem.detail)
        where = [f"line {line}"] if line else []
        if place:
            where.append(f"task {place[1]!r:.210}" if place[0] == "tasks" else f"blocks[{place[1]}]")
        detail = ": ".join(filter(None, [SOURCE, ", ".join(where), problem.detail]))
        return Problem(problem.status, problem.kind, detail)


def _mapping(entry: object, example: str) -> object:
    if not isinstance(entry, dict):
        raise Problem(422, "invalid", f"it should hold fields, such as `{example}`")
    return entry


def _add_block(blocks: dict[tuple[str, TaskScope], BlockEntry], entry: BlockEntry, own: TaskScope) -> None:
    scope = own if entry.tasks is None else TaskScope.of(entry.tasks)
    own.check_grant(scope)
    if (entry.step, scope) in blocks:
        raise invalid("step", "it is blocked twice in the same tasks. Keep one.")
    if entry.expires_at is None or seconds_of(entry.expires_at) > time.time():
        blocks[entry.step, scope] = entry


def as_written(stored: Json) -> Json:
    """In a fixed order and without defaults, so that a file changes only when a setting does."""
    return {key: stored[key] for key, usual in DEFAULTS.items() if stored.get(key, usual) != usual}


def block_as_written(block: Json) -> Json:
    return {key: block[key] for key in BlockEntry.model_fields if block[key] is not None}


class _Dumper(yaml.SafeDumper):
    """A path on one line, and each field on a line of its own."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow)

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, list | dict) for item in sequence)
        return super().represent_sequence(tag, sequence, is_flat)


def to_yaml(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=CONFIGS.max_bytes)


def write(tasks: dict[str, Json], blocks: list[Json] | None) -> str:
    """Takes each task's stored settings."""
    written: Json = {"tasks": {name: as_written(Settings(own).in_effect()) for name, own in tasks.items()}}
    return to_yaml(written if blocks is None else written | {"blocks": list(map(block_as_written, blocks))})


def difference(heading: str, before: Json | None, after: Json | None) -> Iterator[str]:
    """Lines that each begin with a plus, a minus or a space. None is for what is not there."""
    yield f"{'+' if before is None else '-' if after is None else ' '} {heading}"
    before, after = before or {}, after or {}
    for key in before | after:
        if before.get(key) != after.get(key):
            old, new = (
                to_yaml({key: each[key]}).splitlines() if key in each else [] for each in (before, after)
            )
            lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]
            # A long setting's name may be far from what differs.
            if lines[1][1:] not in old[:1] + new[:1]:
                yield f"    {key}:"
            else:
                del lines[0]
            yield from ("      ..." if line[0] == "@" else f"{line[0]}   {line[1:]}" for line in lines)
