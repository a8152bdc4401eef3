"""The four kinds of fragility, as the answer shows them."""

from dataclasses import replace

from trodden.domain.fields import Json
from trodden.plans.grammar import pointer
from trodden_learners.plans.budget import required_steps
from trodden_learners.plans.handoffs import constraints_of, losses, wrong_records
from trodden_learners.plans.nodes import Group, Node, Step, walk

MAX_LOSSES = 200


def fragility(plan: Node) -> Json:
    sure = _judged_rightly(plan).success
    conditions = [
        {"at": pointer(plan, address), "p": node.p, "branches": node.parts}
        for address, node in walk(plan)
        if isinstance(node, Group) and node.kind == "branch"
    ]
    return {
        "sequential": {"required_steps": required_steps(plan), "failure": 1 - sure},
        "conditional": {"failure": max(sure - plan.success, 0.0), "conditions": conditions},
        "accumulation": _accumulation(plan),
        "context": _context(plan),
    }


def _judged_rightly(node: Node) -> Node:
    if isinstance(node, Step):
        return node
    return replace(node, p=1.0, children=tuple(map(_judged_rightly, node.children)))


def _accumulation(plan: Node) -> Json:
    wrong, handoffs = wrong_records(plan)
    return {
        "records_right": 1 - wrong,
        "records_right_if_independent": 1 - wrong_records(plan, amplified=False)[0],
        "steps": [
            {"at": pointer(plan, address), "step": step.name, "wrong_before": given, "wrong_after": left}
            for address, step, given, left in handoffs
            if step.record_error_rate or step.amplification != 1
        ],
    }


def _context(plan: Node) -> Json:
    constraints = constraints_of(plan)
    lost = [loss for constraint in constraints for loss in losses(plan, constraint)]
    return {
        "constraints": constraints,
        "steps": [
            {
                "at": pointer(plan, address),
                "step": node.name,
                "needs": list(node.needs),
                "passes": None if node.passes is None else list(node.passes),
            }
            for address, node in walk(plan)
            if isinstance(node, Step) and (node.needs or node.passes is not None)
        ],
        "lost": [
            {
                "constraint": constraint,
                "at": pointer(plan, source.address),
                "step": source.step.name,
                "needed_by": list(dict.fromkeys(handoff.step.name for handoff in needed_by)),
                "chance": max(handoff.given for handoff in needed_by),
            }
            for constraint, source, needed_by in lost[:MAX_LOSSES]
        ],
    }
