"""Plans as text: JSON or YAML."""

from typing import Any

import yaml

from trodden.domain import documents
from trodden.domain.documents import Kind
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden_learners.plans.nodes import MAX_LEVELS

NUMERIC_FIELDS = {
    "p",
    "retries",
    "share",
    "budget",
    "cost",
    "latency_ms",
    "record_error_rate",
    "amplification",
}
MAX_BYTES = 2**20
PLANS = Kind(
    plural="plans",
    max_bytes=MAX_BYTES,
    max_values=40_000,
    is_typed=lambda place: bool(place) and place[-1] in NUMERIC_FIELDS,
    too_large="Analyse the plan in parts.",
    too_deep=f"it is nested past the limit of {MAX_LEVELS} levels. Flatten the plan.",
    circular="For a loop, use `retries`.",
)


def decoded(content: bytes, source: str) -> str:
    return documents.decoded(content, source, PLANS)


def from_json(text: str, source: str) -> Any:
    return documents.from_json(text, source, PLANS)


def from_json_or_yaml(text: str, source: str) -> Any:
    return documents.from_json_or_yaml(text, source, PLANS)


def as_request(document: Any, source: str) -> Json:
    """A file holds a request, or only its plan."""
    if document is None:
        raise invalid(source, "it is empty. Write a plan, such as {sequence: [fetch, parse]}.")
    is_request = isinstance(document, dict) and {"plan", "plans"} & document.keys()
    if isinstance(document, dict) and not is_request and {"task", "budget", "expendable"} & document.keys():
        raise invalid("plan", "this field is required beside `task`, `budget` or `expendable`")
    return dict(document) if is_request else {"plan": document}


class _Dumper(yaml.SafeDumper):
    """Each step on a line of its own."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        return super().represent_mapping(tag, mapping, "step" in mapping)


def to_yaml(document: Json) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=MAX_BYTES)
