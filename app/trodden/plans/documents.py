"""Plans as text: JSON or YAML."""

import json
import re
from collections.abc import Iterable
from typing import Any

import yaml

from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden_learners.plans.nodes import MAX_LEVELS

MAX_BYTES = 2**20
# Keys count too, and an alias counts as all that it stands for.
MAX_YAML_VALUES = 40_000
TOO_DEEP = f"it is nested past the limit of {MAX_LEVELS} levels. Flatten the plan."
TOO_MANY = "it is too large, counting each alias as all that it stands for. Analyse the plan in parts."

# Only here is YAML's text a number. So a step may be called no, 404 or 1.10, and 1e-3 is not text.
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
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map")}


def decoded(content: bytes, source: str) -> str:
    if len(content) > MAX_BYTES:
        raise Problem(413, "too-large", f"{source}: the limit for plans is 1 MiB. Analyse the plan in parts.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise invalid(source, f"line {line} is not UTF-8. Save it as UTF-8.") from None


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> Json:
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the key {name[:60]!r} is given twice in one object. Keep one.")
        fields[name] = value
    return fields


def _mend(text: str, position: int) -> str:
    """For the slips of pasted text, which parsers describe badly."""
    if text.startswith("```", position):
        return " Remove the Markdown fence."
    # YAML notices a no-break space only on the next line.
    if "\xa0" in text[max(position - 200, 0) : position + 1]:
        return " There is a no-break space just before; use a plain one."
    return " Indent with spaces." if text.startswith("\t", position) else ""


def _json_mend(text: str, position: int) -> str:
    if not text.strip():
        return " It is empty."
    if text.startswith(("/", "#"), position):
        return " JSON has no comments; YAML does."
    if text.startswith(("}", "]"), position) and text[:position].rstrip().endswith(","):
        return " Remove the comma before it."
    return _mend(text, position)


def from_json(text: str, source: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=_number)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise invalid(source, f"not JSON at {where}: {error.msg}.{_json_mend(text, error.pos)}") from None
    except ValueError as error:
        raise invalid(source, str(error)) from None
    except RecursionError:
        raise invalid(source, TOO_DEEP) from None


def from_json_or_yaml(text: str, source: str) -> Any:
    try:
        # YAML would read most JSON, but not its tabs or its surrogate pairs.
        return from_json(text, source)
    except Problem as not_json:
        looks_like_json = re.match(r'\s*\{\s*"', text)
        try:
            return _from_yaml(text, source)
        except Problem:
            if looks_like_json:
                raise not_json from None
            raise


def _number(text: str) -> float:
    return int(text) if len(text) < 16 and text.lstrip("+-").isdigit() else float(text)


def _from_yaml(text: str, source: str) -> Any:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        return None if root is None else loader.value_of(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        mend = _mend(text, mark.index) if mark else ""
        cause = ", ".join(part[:200] for part in (error.context, error.problem) if part)
        raise invalid(source, f"{where}{cause.rstrip('.')}.{mend}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise invalid(source, f"line {line} has the character U+{error.character:04X}. Remove it.") from None
    except (ValueError, OverflowError):
        raise invalid(source, "it has an escape or a directive that cannot be read. Remove it.") from None
    except RecursionError:
        raise invalid(source, TOO_DEEP) from None


class _Loader(yaml.BaseLoader):
    """PyYAML finds the structure. Values are made here, where aliases can be counted."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._composed = self._values = self._characters = 0
        self._within: set[yaml.Node] = set()

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self._composed += 1
        if self._composed > MAX_YAML_VALUES:
            raise yaml.MarkedYAMLError(problem=TOO_MANY)
        return super().compose_node(parent, index)

    def value_of(self, node: yaml.Node, field: str = "") -> Any:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > MAX_YAML_VALUES or self._characters > MAX_BYTES:
            raise _fault(node, TOO_MANY)
        if node.tag not in _PLAIN_TAGS:
            raise _fault(node, "a plan has no use for tags. Remove this one.")
        if isinstance(node, yaml.ScalarNode):
            if node.style is None and node.value in _NULLS:
                return None
            is_number = node.style is None and field in NUMERIC_FIELDS and _NUMBER.fullmatch(node.value)
            return _number(node.value) if is_number else node.value
        if node in self._within:
            raise _fault(node, "this holds an alias of itself. For a loop, use `retries`.")
        self._within.add(node)
        is_list = isinstance(node, yaml.SequenceNode)
        value = [self.value_of(item) for item in node.value] if is_list else self._object(node)
        self._within.remove(node)
        return value

    def _object(self, node: yaml.Node) -> Json:
        fields: Json = {}
        merged: Json = {}
        for key, part in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _fault(key, "a key should be a name")
            self.value_of(key)
            value = self.value_of(part, key.value)
            if key.value == "<<" and key.style is None:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise _fault(key, "only objects can be merged")
                    merged = other | merged
            elif key.value in fields:
                raise _fault(key, f"the key {key.value[:60]!r} is given twice. Keep one, or add a dash")
            else:
                fields[key.value] = value
        return merged | fields


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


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
