"""OTLP, Tempo and Jaeger JSON, read as the receiver reads spans."""

from collections import Counter
from collections.abc import Iterable, Iterator

from trodden.domain.fields import Json
from trodden.imports.grouping import grouped
from trodden.imports.options import FileReport, Options
from trodden.imports.rows import BadRow, Row
from trodden.imports.traces import jaeger, otlp_json
from trodden.imports.traces.raw import RawSpan
from trodden.imports.traces.reasons import REASONS, Remark
from trodden.imports.traces.runs import read_trace, remarks_on
from trodden.imports.traces.spans import BadSpan, Span, read_span

TRACE_KEYS = frozenset(
    {"resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "resource", "spans"}
)
REMARKS_KEPT = 20


def read_traces(
    items: Iterable[Row | BadRow], options: Options, report: FileReport
) -> Iterator[Row | BadRow]:
    warnings: set[Remark] = set()
    remarks: Counter[str] = Counter()
    runs = spans = idle_traces = 0
    # Bad rows pass through under the empty key, so that they need no memory either.
    for trace_id, packed in grouped(_packed_spans(items, options, warnings)):
        if not trace_id:
            yield from (BadRow(*text.split("\t", 1)) for text in packed)
            continue
        found = read_trace(trace_id, map(Span.unpacked, packed)).runs
        runs, spans, idle_traces = runs + len(found), spans + len(packed), idle_traces + (not found)
        for run in found:
            remarks.update(["resumed"] if run.resumed else remarks_on(run))
            if not run.resumed:
                yield Row(f"trace {trace_id}, span {run.span_ids[0]}", run.outcome)
    report.notes += [f"{warning.text}." for warning in sorted(warnings)[:REMARKS_KEPT]]
    if options.task is not None:
        del remarks["unnamed"]
    for name, count in sorted(remarks.items()):
        what = "Runs left out" if REASONS[name].effect == "left_out" else "Runs to check"
        report.notes.append(f"{what}: {count:,}. {REASONS[name].advice}")
    if not runs:
        report.notes.append(
            f"It holds no agent run: none of its spans ({spans:,}) is an agent's (invoke_agent, or "
            "OpenInference's AGENT) or has the attribute trodden.task."
        )
    elif idle_traces:
        report.notes.append(f"Traces that hold no agent run: {idle_traces:,}.")


def _packed_spans(
    items: Iterable[Row | BadRow], options: Options, warnings: set[Remark]
) -> Iterator[tuple[str, str]]:
    for item in items:
        if isinstance(item, BadRow):
            yield "", "\t".join(item)
            continue
        try:
            for raw in _spans_in(item.fields):
                try:
                    span = read_span(raw, options.prices, warnings)
                except BadSpan as cause:
                    yield "", f"{item.place}, span {raw.id[:16]!r}\t{cause}"
                    continue
                if options.task is not None:
                    # So that tools with no agent's span above them make a run too.
                    span.defaults["task"] = options.task
                yield raw.trace_id, span.packed()
        except otlp_json.Malformed as cause:
            yield "", f"{item.place}\t{cause}"


def _spans_in(item: Json) -> Iterator[RawSpan]:
    if TRACE_KEYS.isdisjoint(item):
        if item:
            raise otlp_json.Malformed("it holds no spans, unlike the items before it")
    elif "spans" in item:
        yield from jaeger.spans_of_trace(item)
    else:
        for batch in otlp_json.objects_in(item, "resourceSpans", "batches") or [item]:
            yield from otlp_json.spans_of_resource(batch, from_file=True)
