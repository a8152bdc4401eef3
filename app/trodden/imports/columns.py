"""Which column holds which field."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from trodden.domain import limits
from trodden.domain.fields import check_name
from trodden.domain.outcome import NEWER_FIELDS, OutcomeRecord
from trodden.imports.cells import MISSING, unguarded
from trodden.imports.options import Options
from trodden.imports.rows import Unreadable

CONTEXT = "context."
RUN_FIELDS = (*OutcomeRecord.model_fields, "latency_s", "start", "end")
EVENT_FIELDS = ("case", "activity", "lifecycle", "step_success", "error")
_OF_BOTH = (
    "task",
    "at",
    "success",
    "reward",
    "cost",
    "latency_ms",
    "latency_s",
    "user",
    "expert",
    "cancelled",
    "gave_up",
    "start",
    "end",
)
# Other headers that mean a field, the likeliest first. Those with `concept` are the XES standard's.
_ALSO = {
    "task": ("task_name",),
    "success": ("succeeded", "successful", "is_success", "case_success"),
    "at": ("timestamp", "time_timestamp", "datetime", "date_time", "start_time", "started_at",
           "start_timestamp", "complete_timestamp", "created_at", "date", "time"),
    "cost": ("cost_usd", "cost_eur", "cost_gbp"),
    "latency_ms": ("duration_ms", "elapsed_ms"),
    "latency_s": ("latency_sec", "latency_seconds", "duration_s", "duration_seconds", "seconds"),
    "user": ("user_id",),
    "id": ("run_id",),
    "probability": ("propensity", "propensity_score"),
    "case": ("case_id", "case_concept_name", "trace_id", "run_id", "run"),
    "activity": ("concept_name", "activity_name", "step", "tool", "tool_name", "event"),
    "lifecycle": ("lifecycle_transition",),
}  # fmt: skip
# These play no part in finding the header, and a status counts only where nothing else gives a verdict,
# so that a file is read as it was when its rows got their ids.
_LATER = {
    "start": ("start_time", "started_at", "start_timestamp", "start_date", "datetime_start", "start_at"),
    "end": ("end_time", "ended_at", "finished_at", "completed_at", "end_timestamp", "complete_timestamp",
            "end_date", "datetime_complete", "finish_time", "close_time", "stop_date"),
}  # fmt: skip
_STATUS_HEADERS = ("conclusion", "status", "state")
_CONTEXT_HEADER = re.compile(r"context\s*[.:_ ]\s*(.+)", re.I | re.S)
_NUMBERS = re.compile(r"\[\s*-?[\d.e+-]+\s*[,\]]", re.I)
_ATTEMPTS = re.compile(r"\[\s*[\[({]")


class NoTable(Unreadable):
    """It lacks the columns that any table needs, and so may be no table at all."""


class ColumnLayout(NamedTuple):
    header: Sequence[str]
    # Each field's column.
    fields: dict[str, int]
    # The time of day, where it stands apart from the date.
    clock: int | None
    # The newer fields, where only a header names them. Stored ids were made without such columns.
    unkeyed: tuple[str, ...]
    # The fields that --column names.
    given: frozenset[str]

    @property
    def is_event_log(self) -> bool:
        return "case" in self.fields

    def unused(self) -> list[str]:
        used = {*self.fields.values(), self.clock}
        return [name for at, name in enumerate(self.header) if name and at not in used]


def plain(header: str) -> str:
    """Without case, spaces and punctuation, so that "Latency (ms)" is latency_ms."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


class ColumnMatcher:
    def __init__(self, options: Options) -> None:
        self._given = {f"{CONTEXT}{header.strip()}": header for header in options.context}
        self._left_out: set[str] = set()
        for pair in options.columns:
            field, equals, header = (part.strip() for part in pair.partition("="))
            field = "at" if field in ("time", "timestamp") else field
            if not (equals and (field in RUN_FIELDS + EVENT_FIELDS or field.startswith(CONTEXT))):
                fields = ", ".join([*RUN_FIELDS, *EVENT_FIELDS])
                raise Unreadable(
                    f"--column takes FIELD=HEADER, not {pair!r}. Fields: {fields}, context.NAME."
                )
            if header:
                self._given[field] = header
            else:
                self._left_out.add(field)
        usual = [field for field in (*RUN_FIELDS, *EVENT_FIELDS) if field not in (*NEWER_FIELDS, *_LATER)]
        self._known = {plain(name) for name in (*usual, *self._given.values())}
        self._known.update(plain(name) for names in _ALSO.values() for name in names)

    def score(self, cells: Sequence[str]) -> int:
        """How much a row looks like the header."""
        return len(self._known.intersection(map(plain, cells)))

    def layout(self, header: Sequence[str], cells_of: Callable[[int], Iterable[str]]) -> ColumnLayout:
        plains = [plain(name) for name in header]
        fields = {field: _find_given(header, plains, name) for field, name in self._given.items()}
        # A column that was given to a field is not also taken for what its header says.
        taken = {at for field, at in fields.items() if not field.startswith(CONTEXT)}

        def find(field: str) -> int | None:
            if field in self._left_out:
                return None
            for name in map(plain, (field, *_ALSO.get(field, ()))):
                found = [at for at, each in enumerate(plains) if each == name and at not in taken]
                if len(found) > 1:
                    raise Unreadable(f"two columns are named {header[found[0]]!r}. Rename or remove one.")
                if found:
                    return found[0]
            return None

        def has(field: str) -> bool:
            return field in fields or find(field) is not None

        events = "activity" in fields or (not has("path") and has("case") and has("activity"))
        # An event's own text is seldom the request, so only --column makes it that.
        allowed = (*_OF_BOTH, *EVENT_FIELDS, *fields.keys() & {"text"}) if events else RUN_FIELDS
        if misfits := [field for field in fields if field not in allowed and not field.startswith(CONTEXT)]:
            kind = "an event log" if events else "a table of runs, which has no activity column"
            raise Unreadable(f"--column {misfits[0]} has no meaning in {kind}.")
        for field in allowed:
            if field in (*fields, *_LATER) or (field in NEWER_FIELDS and plains.count(field) > 1):
                continue
            if (at := find(field)) is not None and _suits(field, cells_of(at)):
                fields[field] = at
        self._add_later_columns(fields, plains, events)
        for at, name in enumerate(header):
            if (found := _CONTEXT_HEADER.fullmatch(name)) and at not in fields.values():
                # Where the headers have been put in capitals, so has the key.
                key = CONTEXT + (found[1] if name.startswith("context") else found[1].lower())
                if key not in (*self._given, *self._left_out) and fields.setdefault(key, at) != at:
                    raise Unreadable(f"two columns are named {name!r}. Rename or remove one.")
        needed = ("case",) if events else ("path", "steps", "decision_id")
        if not any(field in fields for field in needed):
            raise NoTable(
                f"no column is named {needed[0]}. Name one with --column path=HEADER or, for an event log, "
                f"--column case=HEADER --column activity=HEADER. {listed(header)}"
            )
        apart = "at" in fields and plains[fields["at"]] == "date" and "time" in plains
        clock = plains.index("time") if apart and plains.index("time") not in taken else None
        unkeyed = tuple(field for field in NEWER_FIELDS if field not in self._given)
        return ColumnLayout(header, fields, clock, unkeyed, frozenset(self._given))

    def _add_later_columns(self, fields: dict[str, int], plains: list[str], events: bool) -> None:
        def take(field: str, *names: str) -> None:
            free = set(range(len(plains))) - {at for other, at in fields.items() if other != "at"}
            found = (at for name in names for at in sorted(free) if plains[at] == plain(name))
            if field not in (*fields, *self._left_out) and (at := next(found, None)) is not None:
                fields[field] = at

        if not events and "cancelled" not in fields:
            take("success", *_STATUS_HEADERS)
        for field, names in _LATER.items():
            take(field, field, *names)
        if "start" in self._given and "at" not in self._left_out:
            fields.setdefault("at", fields["start"])
        if "at" in fields and fields["at"] not in (fields.get("start"), fields.get("end")):
            # An event's own time is its end, in XES. A time that is named beside an end is the start.
            if "start" in fields and events:
                take("end", "time_timestamp", "timestamp")
            if "end" in fields and not self._given.keys().isdisjoint(("at", "end")):
                take("start", plains[fields["at"]])
        if ("start" in fields) != ("end" in fields):
            fields.pop("start", None)
            if "end" in self._given:
                raise Unreadable("--column end needs a start. Give --column start=HEADER too.")
            fields.pop("end", None)


def _suits(field: str, cells: Iterable[str]) -> bool:
    """The newer fields have everyday headers, so such a column is left out if it holds something else."""
    if field == "text":
        return all(len(cell) <= limits.TEXT and "\0" not in cell for cell in cells)
    if field == "embedding":
        return all(_NUMBERS.match(unguarded(cell)) for cell in cells if cell and cell.lower() not in MISSING)
    if field == "tried":
        told = {bool(_ATTEMPTS.match(cell)) for cell in cells if cell != "[]" and cell.lower() not in MISSING}
        return told != {False}
    try:
        return field != "job" or all(check_name(unguarded(cell)) for cell in cells)
    except ValueError:
        return False


def _find_given(header: Sequence[str], plains: list[str], name: str) -> int:
    found = [at for at, each in enumerate(header) if each == name]
    found = found or [at for at, each in enumerate(plains) if each == plain(name)]
    if len(found) != 1:
        raise NoTable(f"{'more than one' if found else 'no'} column is named {name!r}. {listed(header)}")
    return found[0]


def listed(header: Sequence[str]) -> str:
    return f"Its columns: {', '.join(repr(name[:60]) for name in header[:40] if name)}."
