"""Documents that people write, in JSON or YAML: plans, and files of settings."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import yaml

from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json

# The keys and positions that lead to a value.
Place = tuple[str | int, ...]

_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map")}


class Kind(NamedTuple):
    """A kind of document."""

    plural: str
    max_bytes: int
    # Keys count too, and an alias counts as all that it stands for.
    max_values: int
    # Only there is YAML's text a number or a flag. So a step may be called no, 404 or 1.10.
    is_typed: Callable[[Place], bool]
    # What to do about one that is too large or too deep, or that holds itself.
    too_large: str
    too_deep: str
    circular: str


def decoded(content: bytes, source: str, kind: Kind) -> str:
    if len(content) > kind.max_bytes:
        limit = f"the limit for {kind.plural} is {kind.max_bytes // 2**20} MiB"
        raise Problem(413, "too-large", f"{source}: {limit}. {kind.too_large}")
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
    if "*" in text[max(position - 1, 0) : position + 1]:
        return " Put text that begins with * in quotes."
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


def from_json(text: str, source: str, kind: Kind) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=_number)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise invalid(source, f"not JSON at {where}: {error.msg}.{_json_mend(text, error.pos)}") from None
    except ValueError as error:
        raise invalid(source, str(error)) from None
    except RecursionError:
        raise invalid(source, kind.too_deep) from None


def from_json_or_yaml(text: str, source: str, kind: Kind) -> Any:
    try:
        # YAML would read most JSON, but not its tabs or its surrogate pairs.
        return from_json(text, source, kind)
    except Problem as not_json:
        looks_like_json = re.match(r'\s*\{\s*"', text)
        try:
            return _from_yaml(text, source, kind)
        except Problem:
            if looks_like_json:
                raise not_json from None
            raise


def _number(text: str) -> float:
    return int(text) if len(text) < 16 and text.lstrip("+-").isdigit() else float(text)


def _from_yaml(text: str, source: str, kind: Kind) -> Any:
    try:
        loader = _Loader(text, kind)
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
        raise invalid(source, kind.too_deep) from None


class _Loader(yaml.BaseLoader):
    """PyYAML finds the structure. Values are made here, where aliases can be counted."""

    def __init__(self, text: str, kind: Kind) -> None:
        super().__init__(text)
        self._kind = kind
        self._too_many = f"it is too large, counting each alias as all that it stands for. {kind.too_large}"
        self._composed = self._values = self._characters = 0
        self._within: set[yaml.Node] = set()

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self._composed += 1
        if self._composed > self._kind.max_values:
            raise yaml.MarkedYAMLError(problem=self._too_many)
        return super().compose_node(parent, index)

    def value_of(self, node: yaml.Node, place: Place = ()) -> Any:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > self._kind.max_values or self._characters > self._kind.max_bytes:
            raise _fault(node, self._too_many)
        if node.tag not in _PLAIN_TAGS:
            raise _fault(node, f"{self._kind.plural} have no use for tags. Remove this one.")
        if isinstance(node, yaml.ScalarNode):
            if node.style is None and node.value in _NULLS:
                return None
            if node.style is not None or not self._kind.is_typed(place):
                return node.value
            is_number = _NUMBER.fullmatch(node.value)
            return _number(node.value) if is_number else _FLAGS.get(node.value.lower(), node.value)
        if node in self._within:
            raise _fault(node, f"this holds an alias of itself. {self._kind.circular}")
        self._within.add(node)
        value: Any
        if isinstance(node, yaml.SequenceNode):
            value = [self.value_of(item, (*place, position)) for position, item in enumerate(node.value)]
        else:
            value = self._object(node, place)
        self._within.remove(node)
        return value

    def _object(self, node: yaml.Node, place: Place) -> Json:
        fields: Json = {}
        merged: Json = {}
        for key, part in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _fault(key, "a key should be a name")
            self.value_of(key)
            if key.value == "<<" and key.style is None:
                for source in part.value if isinstance(part, yaml.SequenceNode) else [part]:
                    if not isinstance(other := self.value_of(source, place), dict):
                        raise _fault(key, "only objects can be merged")
                    merged = other | merged
            elif key.value in fields:
                raise _fault(key, f"the key {key.value[:60]!r} is given twice. Keep one, or add a dash")
            else:
                fields[key.value] = self.value_of(part, (*place, key.value))
        return merged | fields


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def line_of(text: str, within: Place, field: str) -> int | None:
    """The line of a field that is spelt as in errors, such as `graph.start[0]`, or of the nearest to it."""
    try:
        node = yaml.compose(text.replace("\t", " "), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        node = None
    if node is None:
        return None
    line: int = node.start_mark.line
    for wanted in within:
        if (part := next((part for part in _parts(node) if part[0] == wanted), None)) is None:
            return line + 1
        _, line, node = part
    field = field if field.startswith("[") else f".{field}"
    while True:
        spelt = {f"[{part[0]}]" if isinstance(part[0], int) else f".{part[0]}": part for part in _parts(node)}
        fitting = [key for key in spelt if field.startswith(key) and field[len(key) :][:1] in ".[:"]
        if not fitting:
            return line + 1
        key = max(fitting, key=len)
        (_, line, node), field = spelt[key], field[len(key) :]


def _parts(node: yaml.Node) -> list[tuple[str | int, int, yaml.Node]]:
    """Each one's key or position, its line, and its value."""
    if isinstance(node, yaml.MappingNode):
        return [(key.value, key.start_mark.line, part) for key, part in node.value]
    items = node.value if isinstance(node, yaml.SequenceNode) else []
    return [(position, item.start_mark.line, item) for position, item in enumerate(items)]
