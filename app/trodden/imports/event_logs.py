"""Event logs: one step to a row, and one run to a case."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from trodden.domain.fields import Json
from trodden.imports.durations import milliseconds
from trodden.imports.grouping import grouped
from trodden.imports.options import FileReport, Options
from trodden.imports.rows import BadRow, Row, Unreadable
from trodden.imports.statuses import Status
from trodden.imports.tables import RowReader, note_left_out, settle_verdict

ACTIVITIES_COUNTED, ACTIVITIES_SHOWN = 10_000, 8
# In XES, an activity's other events lead up to one that ends it. Completing says nothing of success.
_COMPLETIONS = ("", "end", "ended")
_ABORTS = ("ate_abort", "pi_abort", "abort", "aborted")
_STARTS = ("start", "started")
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
        self._steps_left_out, self._cases_left_out = Counter[str](), Counter[str]()

    def read(self) -> Iterator[Row | BadRow]:
        columns = self._table.layout.fields
        judged = self._options.judges_cases or "success" in columns or "step_success" in columns
        for events in self._cases():
            if not judged:
                raise Unreadable(
                    f"it is an event log that does not say which cases succeeded. Give {_RULES}, "
                    f"or --column success=HEADER or step_success=HEADER. {self._common_activities()}"
                )
            # A case that lacks one of its steps would teach a path that never ran.
            if bad := [BadRow(event["place"], event["cause"]) for event in events if "cause" in event]:
                yield from bad
            elif why := next((event["left_out"] for event in events if "left_out" in event), None):
                self._cases_left_out[why] += 1
            elif steps := _with_starts(events):
                yield self._run(steps)
        note_left_out("Steps", self._steps_left_out, self._findings)
        note_left_out("Cases", self._cases_left_out, self._findings)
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
                if (kept := self._as_event(row)) is None:
                    continue
                row = kept
            event = row.fields if isinstance(row, Row) else {"cause": row.cause}
            yield key, json.dumps(event | {"place": row.place, "of_task": task.casefold()})

    def _as_event(self, row: Row) -> Row | BadRow | None:
        """None for one that is no step, and tells nothing of its case."""
        fields = row.fields
        stage = fields.pop("lifecycle", "").lower()
        status, of_stage = fields.get("step_success"), self._status_of_stage(stage)
        if "skipped" in (status, of_stage):
            self._steps_left_out["skipped"] += 1
            # It ran in no case so far, but its name is no slip.
            self._unmet.discard(_plain(fields.get("activity", "")))
            return None
        if of_stage in (None, "unfinished"):
            if stage in _STARTS and {"activity", "at"} <= fields.keys():
                return row._replace(fields={"begins": fields["activity"], "at": fields["at"]})
            self._passed_over += 1
            if len(self._other_stages) < ACTIVITIES_SHOWN:
                self._other_stages.add(stage[:60])
            return None
        if why := settle_verdict(fields) or (status if status == "unfinished" else None):
            return row._replace(fields={"left_out": why})
        if status is None and of_stage != "success":
            fields["step_success"] = of_stage
        return self._checked(row)

    def _status_of_stage(self, stage: str) -> Status | None:
        statuses = self._table.statuses
        usual: Status | None = "success" if stage in _COMPLETIONS else "failure" if stage in _ABORTS else None
        return statuses.given(stage) or usual or statuses.find(stage)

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
            run["success"] = self._succeeded(events)
        elif "success" not in run and "success" in steps[-1]:
            run["success"] = steps[-1]["success"]
        if events[-1].get("step_success") == "cancelled" and not run.get("success"):
            run["cancelled"] = True
        if run.get("success") is False and steps[-1].get("success") is False:
            run["failed_step"] = len(steps) - 1
        if costs := [step["cost"] for step in steps if "cost" in step]:
            run["cost"] = round(sum(costs), 12)
        times = sorted(
            (event[key] for event in events for key in _time_keys(event)), key=datetime.fromisoformat
        )
        if len(times) > 1 and not all("latency_ms" in event for event in events):
            run["latency_ms"] = milliseconds(times[0], times[-1])
        return Row(place, run)

    def _succeeded(self, events: list[Json]) -> bool:
        """An activity that failed or was cancelled does not make a success."""
        path = [_plain(event["activity"]) for event in events]
        worked = [
            _plain(it["activity"]) if it.get("step_success", "success") == "success" else None
            for it in events
        ]
        return (
            (not self._has or not self._has.isdisjoint(worked))
            and (not self._ends or worked[-1] in self._ends)
            and self._lacks.isdisjoint(path)
        )


def _time_keys(event: Json) -> tuple[str, ...]:
    return ("start", "end") if "start" in event else ("at",) if "at" in event else ()


def _with_starts(events: list[Json]) -> list[Json]:
    """Without the events that begin an activity, whose times go to those that end it."""
    steps = [event for event in events if "begins" not in event]
    if len(steps) < len(events):
        begun: dict[str, list[str]] = {}
        for event in sorted(events, key=lambda it: (datetime.fromisoformat(it["at"]), "begins" not in it)):
            if "begins" in event:
                begun.setdefault(event["begins"], []).append(event["at"])
            elif starts := begun.get(event["activity"]):
                event |= {"start": starts.pop(0), "end": event["at"]} | event
    return steps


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
    if "start" in event:
        step.setdefault("latency_ms", milliseconds(event["start"], event["end"]))
    status = event.get("step_success")
    return step | {"success": status == "success"} if status in ("success", "failure") else step
