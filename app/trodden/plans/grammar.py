"""Plans from JSON values and back. Every refusal points to its node."""

import difflib
import math
from typing import Any

from pydantic import ValidationError

from trodden.domain.errors import Problem, from_faults, invalid
from trodden.domain.fields import Json, Schema
from trodden.plans import shapes
from trodden.plans.shapes import MAX_CONSTRAINTS
from trodden_learners.plans.nodes import MAX_LEVELS, MAX_NODES, Address, Group, Node, Step

# Lets 0.333 stand for a third.
SHARES_TOLERANCE = 0.002

_FIELDS: dict[str, type[Schema]] = {
    "step": shapes.StepNode,
    "sequence": shapes.SequenceNode,
    "all": shapes.AllNode,
    "fallback": shapes.FallbackNode,
    "any": shapes.AnyNode,
    "branch": shapes.BranchNode,
    "checkpoint": shapes.CheckpointNode,
    "optional": shapes.OptionalNode,
}
_KINDS = ", ".join(f"`{kind}`" for kind in _FIELDS)
_WRAPPERS = ("checkpoint", "optional")


def _child_place(kind: str, index: int) -> str:
    if kind in _WRAPPERS:
        return f".{kind}"
    return f".{kind}[{index}]" + (".plan" if kind == "branch" else "")


def pointer(root: Node, address: Address, place: str = "plan") -> str:
    for index in address:
        assert isinstance(root, Group)
        place += _child_place(root.kind, index)
        root = root.children[index]
    return place


def _checked(fields: Json, model: type[Schema], place: str) -> Json:
    """Null means left out."""
    try:
        return model.model_validate(fields).model_dump(exclude_none=True)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        # A misspelt field explains the missing one.
        fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
        if not fault["loc"]:
            raise invalid(place, "a field's name is not valid Unicode") from None
        mend = ", with no quotes, comma or unit" if fault["type"] in ("float_type", "int_type") else ""
        detail = from_faults([fault], model.model_fields).detail
        raise Problem(422, "invalid", f"{place}.{detail}{mend}") from None


def _kind_of(fields: Json, place: str) -> Any:
    kinds = [kind for kind in _FIELDS if kind in fields]
    if len(kinds) > 1:
        raise invalid(place, f"a node is of one kind, but this has `{kinds[0]}` and `{kinds[1]}`. Nest them.")
    if not kinds:
        for name in list(fields)[:10]:
            for close in difflib.get_close_matches(name[:60].lower(), _FIELDS, n=1):
                raise invalid(place, f"{name[:60]!r} is no kind of node; did you mean {close!r}?")
        raise invalid(place, f"a node needs one of {_KINDS}")
    if "retries" in fields and kinds[0] not in ("step", "checkpoint"):
        raise invalid(f"{place}.retries", "only a step or a checkpoint has them. Put this in a checkpoint.")
    return kinds[0]


class PlanReader:
    """The limits hold for all that one reader reads."""

    def __init__(self) -> None:
        self._nodes = 0
        self._constraints: set[str] = set()

    def read(self, value: Any, place: str = "plan", level: int = 1) -> Node:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise invalid(place, f"this is past the limit of {MAX_NODES:,} nodes. Analyse the plan in parts.")
        if isinstance(value, str):
            value = {"step": value}
        if isinstance(value, list):
            raise invalid(place, 'a list is no node. For steps in turn, write {"sequence": […]}.')
        if not isinstance(value, dict):
            raise invalid(place, f"should be a step's name, or an object with one of {_KINDS}")
        kind = _kind_of(value, place)
        if kind == "step":
            return self._step(_checked(value, shapes.StepNode, place), place)
        if level > MAX_LEVELS:
            raise invalid(place, f"this is past the limit of {MAX_LEVELS} levels. Flatten the plan.")
        own = _checked(value | {kind: None}, _FIELDS[kind], place)
        parts = [value[kind]] if kind in _WRAPPERS else value[kind]
        if not isinstance(parts, list) or not parts:
            raise invalid(f"{place}.{kind}", "should be a list with at least one item")
        if kind == "branch":
            own["shares"] = _shares(parts[:MAX_NODES], f"{place}.branch")
            parts = [way["plan"] for way in parts[:MAX_NODES]]
        children = [self.read(part, place + _child_place(kind, i), level + 1) for i, part in enumerate(parts)]
        return Group(kind, tuple(children), **own)

    def _step(self, fields: Json, place: str) -> Step:
        for name in ("needs", "passes"):
            if name in fields:
                fields[name] = tuple(dict.fromkeys(fields[name]))
                self._constraints.update(fields[name])
                if len(self._constraints) > MAX_CONSTRAINTS:
                    raise invalid(f"{place}.{name}", f"a plan names at most {MAX_CONSTRAINTS} constraints")
        return Step(fields.pop("step"), **fields)


def _shares(ways: list[Any], place: str) -> tuple[float, ...]:
    shares = []
    for index, way in enumerate(ways):
        if not isinstance(way, dict):
            raise invalid(f"{place}[{index}]", 'should be {"share": 0.5, "plan": NODE}')
        shallow = way | {"plan": None} if "plan" in way else way
        shares.append(_checked(shallow, shapes.BranchOption, f"{place}[{index}]")["share"])
    if len(ways) < MAX_NODES and not math.isclose(sum(shares), 1, abs_tol=SHARES_TOLERANCE):
        raise invalid(place, f"the shares add up to {sum(shares):.4g}; make them add up to 1")
    return tuple(shares)


_BARE_STEP = Step("")


def _plain(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return list(value) if isinstance(value, tuple) else value


def written(node: Node) -> Any:
    """What `read` reads back. Nothing learned is written, so the plan goes on learning."""
    if isinstance(node, Step):
        given = {name: getattr(node, name) for name in shapes.StepNode.model_fields if name != "step"}
        fields = {name: _plain(value) for name, value in given.items() if value != getattr(_BARE_STEP, name)}
        return {"step": node.name, **fields} if fields else node.name
    children = [written(child) for child in node.children]
    if node.kind == "branch":
        ways = [{"share": share, "plan": plan} for share, plan in zip(node.shares, children, strict=True)]
        return {"branch": ways, "p": node.p}
    if node.kind == "checkpoint":
        return {"checkpoint": children[0], "retries": node.retries}
    return {node.kind: children[0] if node.kind in _WRAPPERS else children}
