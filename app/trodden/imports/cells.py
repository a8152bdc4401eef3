"""Text, flags and paths in a table's cells: each way of writing one beside its way of reading."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import orjson

NO_TOOLS = "(no tools)"
# What data tools write for a number, a time or a flag that is missing.
MISSING = frozenset({"na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil", "\\n", "-", "–", "—"})

_TRUE = (
    "true t yes y 1 1.0 1,0 ok success succeeded successful pass passed ✓ ✔ wahr ja vrai oui verdadero sí si"
)
_FALSE = "false f no n 0 0.0 0,0 error failure fail failed ✗ ✘ falsch nein faux non falso"
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False) | {"✅": True, "❌": False}
_ARROW = re.compile(r"[-–—]+>|=>|>+|[→⟶⇒➔›»\uff1e]")
# A list or a tuple, as JSON or as Python prints it.
_LIST = re.compile(r"""\[\s*['"\]]|\(\s*['"].*\)$|\(\)$""", re.S)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
# Where a spreadsheet would begin a formula. One that splits at semicolons begins a cell after each.
_FORMULA = r"""(?='*[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"""
_UNGUARDED, _GUARDED = re.compile(f"(^|;){_FORMULA}"), re.compile(f"(^|;)'{_FORMULA}")


def guarded(text: str) -> str:
    """With an apostrophe wherever a spreadsheet would see a formula, and round space at the ends."""
    text = _UNGUARDED.sub(r"\1'", text)
    return f"'{text}'" if _is_padded(text) else text


def unguarded(cell: str) -> str:
    if "'" not in cell:
        return cell
    if cell[0] == cell[-1] == "'" and _is_padded(cell[1:-1]):
        cell = cell[1:-1]
    return _GUARDED.sub(r"\1", cell)


def _is_padded(text: str) -> bool:
    bare = text.strip("'")
    return bare != bare.strip()


def read_flag(text: str) -> bool:
    try:
        return _FLAGS[text.lower()]
    except KeyError:
        raise ValueError("is neither yes nor no. Write true or false, yes or no, 1 or 0") from None


def read_json_cell(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        pass
    try:
        # pandas writes a list or a dict as Python prints it.
        return orjson.loads(orjson.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("is not valid JSON") from None


def read_path(text: str, separator: str | None = None) -> Any:
    if text == NO_TOOLS:
        return []
    if _LIST.match(text):
        # NumPy prints no commas, and Python would read ['a' 'b'] as ['ab'].
        if re.fullmatch(r"\[\s*\]", _QUOTED.sub("", text)):
            text = f"[{','.join(_QUOTED.findall(text))}]"
        return read_json_cell(text)
    steps = [step.strip() for step in (text.split(separator) if separator else _ARROW.split(text))]
    if "" in steps:
        raise ValueError("has a step with no name")
    return steps


def read_attempts(texts: Sequence[str]) -> list[Any]:
    """Failed attempts as people type them: each a path, or the API's object."""
    attempts = []
    for text in map(str.strip, texts):
        try:
            attempts.append(read_json_cell(text) if text.startswith("{") else read_path(text))
        except ValueError as cause:
            raise ValueError(f"{text[:60]!r} {cause}") from None
    return attempts


def path_cell(path: Sequence[str]) -> str:
    """With arrows, unless that would not read back."""
    text = " > ".join(path) or NO_TOOLS
    try:
        if read_path(text) == path:
            return text
    except ValueError:
        pass
    return orjson.dumps(path).decode()
