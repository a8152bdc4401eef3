"""A request for analysis, read and checked."""

import difflib
from dataclasses import dataclass
from typing import Any

from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.domain.validation import validate
from trodden.plans.grammar import PlanReader, pointer
from trodden.plans.requests import AnalysisRequest, ComparisonRequest
from trodden_learners.plans.history import History
from trodden_learners.plans.nodes import Node, Step, steps_of, walk


@dataclass(frozen=True)
class PlanQuestion:
    # By name for a comparison. A lone plan's name is empty.
    plans: dict[str, Node]
    task: str | None
    budget: float | None
    expendable: frozenset[str] = frozenset()

    @property
    def compares(self) -> bool:
        return "" not in self.plans

    @property
    def self_contained(self) -> bool:
        return all(step.p is not None for plan in self.plans.values() for step in steps_of(plan))

    def informed_plan(self, history: History, name: str = "") -> Node:
        """Refuses a step whose chance nobody knows."""
        plan = history.informed(self.plans[name])
        for address, node in walk(plan):
            if isinstance(node, Step) and node.p is None and node.learned is None:
                raise invalid(pointer(plan, address, _place(name)), self._unknown(node.name, history))
        return plan

    def _unknown(self, step: str, history: History) -> str:
        if self.task is None:
            return f"step {step!r} has no `p`. Give it one, or name a `task` that has run it."
        close = difflib.get_close_matches(step, history.tools, n=1)
        mend = f"Did you mean {close[0]!r}? Else give it a `p`." if close else "Give it a `p`."
        return f"task {self.task!r} has learned nothing of step {step!r}. {mend}"


def _place(name: str) -> str:
    return f"plans.{name}" if name else "plan"


def with_plan(request: Json, plan: Any) -> Json:
    """The request with a changed plan. Its terms stay, but a step that has gone is expendable no more."""
    left = {step.name for step in steps_of(PlanReader().read(plan))}
    expendable = [name for name in validate(request, AnalysisRequest).expendable or () if name in left]
    terms = request | {"expendable": expendable or None, "plan": None}
    return {name: value for name, value in terms.items() if value is not None} | {"plan": plan}


def read_question(fields: Any, compares: bool) -> PlanQuestion:
    if not isinstance(fields, dict):
        raise invalid("body", f"should be an object with `{'plans' if compares else 'plan'}`")
    reader = PlanReader()
    if compares:
        several = validate(fields, ComparisonRequest)
        plans = {name: reader.read(plan, _place(name)) for name, plan in several.plans.items()}
        return PlanQuestion(plans, several.task, several.budget)
    request = validate(fields, AnalysisRequest)
    plan = reader.read(request.plan)
    return PlanQuestion({"": plan}, request.task, request.budget, frozenset(request.expendable or ()))
