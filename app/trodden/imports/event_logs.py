"""Event logs: one step to a row, and one run to a case."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from trodden.domain.fields import Json
from trodden.imports.grouping import grouped
from trodden.imports.options import FileReport, Options
from trodden.imports.rows import BadRow, Row, Unreadable
from trodden.imports.tables import RowReader

ACTIVITIES_COUNTED, ACTIVITIES_SHOWN = 10_000, 8
# In XES, an activity's other events (such as `start`) lead up to one of these.
_ENDINGS: dict[str, bool | None] = {
    **dict.fromkeys(
        ("", "complete", "completed", "end", "ended", "done", "finished", "success", "succeeded")
    ),
    **dict.fromkeys(
        ("ate_abort", "pi_abort", "abort", "aborted", "fail", "failed", "failure", "error"), False
    ),
}
_OF_THE_CASE = ("task", "success", "reward", "expert", "cancelled", "gave_up")
_RULES = "--success-if-has, --success-if-ends or --success-if-lacks ACTIVITY"


def _plain(activity: str) -> str:
    return unicodedata.normalize("NFC", activity).strip().casefold()


class EventLog:
    def __init__(self, table: RowReader, options: Options, report: FileReport) -> None:
        self._table, self._options, self._findings = table, options, report
        self._has, self._ends, self._lacks = (
            set(map(_plain, names))
            for names in (options.success_if_has, options.success_if_ends, options.success_if_lacks)
        )
        self._unmet = self._has | self._ends | self._lacks
        self._activities: Counter[str] = Counter()
        self._passed_over = 0
        self._other_stages: set[str] = set()

    def read(self) -> Iterator[Row | BadRow]:
        columns = self._table.layout.fields
        judged = self._options.judges_cases or "success" in columns or "step_success" in columns
        for events in self._cases():
            if not judged:
                raise Unreadable(
                    f"it is an event log that does not say which cases succeeded. Give {_RULES}, "
                    f"or --column success=HEADER. {self._common_activities()}"
                )
            # A case that lacks one of its steps would teach a path that never ran.
            if bad := [BadRow(event["place"], event["cause"]) for event in events if "cause" in event]:
                yield from bad
            else:
                yield self._run(events)
        if self._activities and self._unmet:
            missing = f"case has the activity {min(self._unmet)!r}. {self._common_activities()}"
            # A misspelt name would make a failure of every case.
            if any(names and names <= self._unmet for names in (self._has, self._ends)):
                raise Unreadable(f"no {missing}")
            self._findings.notes.append(f"No {missing}")
        if self._passed_over:
            stages = ", ".join(map(repr, sorted(self._other_stages)))
            left_out = f"Events left out, as they end no activity: {self._passed_over:,} ({stages})."
            self._findings.notes.append(left_out)
        if "at" not in columns:
            self._findings.notes.append(
                "No column gives the time, so events are in the file's order. --column time=HEADER names one."
            )

    def _cases(self) -> Iterator[list[Json]]:
        """Tasks may number their cases alike. A row that names no task may be of any of them."""
        for _, packed in grouped(self._events()):
            events = [json.loads(event) for event in packed]
            by_task: dict[str, list[Json]] = {}
            for event in events:
                by_task.setdefault(event["of_task"], []).append(event)
            yield from [events] if "" in by_task or self._options.task is not None else by_task.values()

    def _common_activities(self) -> str:
        common = self._activities.most_common(ACTIVITIES_SHOWN)
        return f"Its commonest activities: {', '.join(f'{name!r} ({n:,})' for name, n in common)}."

    def _events(self) -> Iterator[tuple[str, str]]:
        columns = self._table.layout.fields
        for cells in self._table.grid.rows():
            row = self._table.read(cells)
            # A task in other letters is a slip to be named, so its rows stay together.
            task = unicodedata.normalize("NFKC", cells.cells[columns["task"]]) if "task" in columns else ""
            key = ascii(unicodedata.normalize("NFC", cells.cells[columns["case"]]))
            if isinstance(row, Row):
                if (stage := row.fields.get("lifecycle", "").lower()) not in _ENDINGS:
                    self._passed_over += 1
                    if len(self._other_stages) < ACTIVITIES_SHOWN:
                        self._other_stages.add(stage[:60])
                    continue
                row = self._checked(row)
            event = row.fields if isinstance(row, Row) else {"cause": row.cause}
            yield key, json.dumps(event | {"place": row.place, "of_task": task.casefold()})

    def _checked(self, row: Row) -> Row | BadRow:
        layout = self._table.layout
        for field in ("case", "activity", "at"):
            if field in layout.fields and field not in row.fields:
                return BadRow(row.place, f"{layout.header[layout.fields[field]]}: every event needs one")
        activity = row.fields["activity"]
        if activity in self._activities or len(self._activities) < ACTIVITIES_COUNTED:
            self._activities[activity] += 1
        if self._unmet:
            self._unmet.discard(_plain(activity))
        return row

    def _run(self, events: list[Json]) -> Row | BadRow:
        place = f"{events[0]['place']} (case {events[0]['case'][:60]!r})"
        run: Json = {"id": events[0]["case"]}
        if "at" in events[0]:
            events = _in_order(events)
            run["at"] = events[0]["at"]
        for field in _OF_THE_CASE:
            said = {event[field] for event in events if field in event}
            if len(said) > 1 and not (field == "success" and self._options.judges_cases):
                mend = " If it is each step's, give --column step_success=HEADER." * (field == "success")
                return BadRow(place, f"{field}: the case's rows differ.{mend}")
            if said:
                run[field] = said.pop()
        # What was known when the case began is what a recommendation could have used.
        for event in reversed(events):
            run |= {field: event[field] for field in ("user", "text") if field in event}
            run["context"] = run.get("context", {}) | event.get("context", {})
        steps = [_step(event) for event in events]
        run["path"] = [step["name"] for step in steps]
        if any(len(step) > 1 for step in steps):
            run["steps"] = steps
        if self._options.judges_cases:
            run["success"] = self._succeeded([_plain(name) for name in run["path"]])
        elif "success" not in run and "success" in steps[-1]:
            run["success"] = steps[-1]["success"]
        if run.get("success") is False and steps[-1].get("success") is False:
            run["failed_step"] = len(steps) - 1
        if costs := [step["cost"] for step in steps if "cost" in step]:
            run["cost"] = round(sum(costs), 12)
        if "at" in run and len(events) > 1 and not all("latency_ms" in step for step in steps):
            taken = datetime.fromisoformat(events[-1]["at"]) - datetime.fromisoformat(run["at"])
            run["latency_ms"] = round(taken.total_seconds() * 1000, 3)
        return Row(place, run)

    def _succeeded(self, path: list[str]) -> bool:
        return (
            (not self._has or not self._has.isdisjoint(path))
            and (not self._ends or path[-1] in self._ends)
            and self._lacks.isdisjoint(path)
        )


def _in_order(events: list[Json]) -> list[Json]:
    """Events of the same time keep the file's order, which is backwards where it has the newest first."""
    times = [datetime.fromisoformat(event["at"]) for event in events]
    newest_first = times[0] > times[-1] and times == sorted(times, reverse=True)
    listed = reversed(events) if newest_first else events
    return sorted(listed, key=lambda event: datetime.fromisoformat(event["at"]))


def _step(event: Json) -> Json:
    step = {"name": event["activity"]} | {
        key: event[key] for key in ("cost", "latency_ms", "error") if key in event
    }
    success = event.get("step_success", _ENDINGS[event.get("lifecycle", "").lower()])
    return step if success is None else step | {"success": success}
