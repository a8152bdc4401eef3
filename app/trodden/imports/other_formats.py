"""Well-known formats that are not read, each with what to do instead."""

import re
from collections.abc import Set

from trodden.imports.rows import Unreadable

_AS_TABLE = "Write it as CSV or JSON Lines"
_AS_OTLP = "Export the spans as OTLP JSON, or send them to /v1/traces"
_BINARY = {
    rb"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    rb"PAR1": f"Parquet. {_AS_TABLE}",
    rb"ARROW1\0": f"Arrow or Feather. {_AS_TABLE}",
    rb"Obj\x01": f"Avro. {_AS_TABLE}",
    rb"\x89HDF": f"HDF5. {_AS_TABLE}",
    rb"\x93NUMPY": f"a NumPy array. {_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a Python pickle. {_AS_TABLE}",
    rb"SQLite format 3\0|.{8}DUCK.\0": "a database. Export a query's rows as CSV",
    rb"%PDF-": f"a PDF. Export the data itself. {_AS_TABLE}",
    rb"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
    rb"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    rb"BZh[1-9]1AY": "packed with bzip2. Unpack it, or use gzip",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ][0 ][0\0]": "an archive. Unpack it",
    rb".{0,300}\n\x0cservice\.name\x12": f"OTLP in protobuf. {_AS_OTLP}",
}
_TEXT = {
    r"<!doctype html|<html|<table": "a web page. Download the file itself, or save the table as CSV",
    r"<.*<workbook": "an Excel workbook. Save the sheet as CSV",
    r"<.*<(object-types|events)>": "an OCEL log. Flatten it by one type of object, to XES or CSV",
    r"<.*?workflowlog": "an MXML log. Convert it to XES or CSV",
    r"<.*?(bpmn|<pnml)": "a model of a process, and no log of it. Export the log, as XES or CSV",
    r"<.*?testsuite": f"a JUnit report. {_AS_TABLE}",
    r"<": f"XML, of which only XES is read. {_AS_TABLE}",
    r"(---\s+)?(-\s+\w+: |\w+:\s+- )": f"YAML. {_AS_TABLE}",
}
# By keys that a first object has.
_JSON = {
    ("traceId", "localEndpoint"): f"Zipkin's JSON. {_AS_OTLP}",
    ("context", "parent_id", "resource"): f"the output of OpenTelemetry's console exporter. {_AS_OTLP}",
    ("resourceLogs",): f"OTLP logs, and not spans. {_AS_OTLP}",
    ("resourceMetrics",): f"OTLP metrics, and not spans. {_AS_OTLP}",
    ("run_type", "trace_id"): f"a LangSmith export. {_AS_OTLP}",
    ("traceId", "parentObservationId"): f"a Langfuse export. {_AS_OTLP}",
    ("observations", "htmlPath"): f"a Langfuse export. {_AS_OTLP}",
    ("traceEvents",): f"a Chrome trace. {_AS_OTLP}",
    ("ocel:events",): "an OCEL log. Flatten it by one type of object, to XES or CSV",
    ("objectTypes", "events"): "an OCEL log. Flatten it by one type of object, to XES or CSV",
    ("nbformat",): f"a notebook. Export its data. {_AS_TABLE}",
}


def refuse_binary(head: bytes) -> None:
    for pattern, what in _BINARY.items():
        if re.match(pattern, head, re.DOTALL):
            raise Unreadable(f"it is {what}.")


def refuse_text(head: str) -> None:
    """For a file in which no table was found."""
    for pattern, what in _TEXT.items():
        if re.match(pattern, head[:4096], re.DOTALL | re.IGNORECASE):
            raise Unreadable(f"it is {what}.")


def refuse_json(keys: Set[str]) -> None:
    for telling, what in _JSON.items():
        if all(key in keys for key in telling):
            raise Unreadable(f"it is {what}.")
