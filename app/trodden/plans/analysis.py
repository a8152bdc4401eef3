"""The answer to a question about plans. It needs no server, so the command line uses it too."""

from dataclasses import dataclass, field

from trodden.domain.fields import Json
from trodden.plans import wording
from trodden.plans.fragility import fragility
from trodden.plans.grammar import pointer, written
from trodden.plans.question import PlanQuestion
from trodden.plans.wording import chance, listed
from trodden_learners.plans.advice import Adviser, Doubt, Option
from trodden_learners.plans.budget import allowance, within
from trodden_learners.plans.chances import PLACES, gains, interval, weak_steps
from trodden_learners.plans.changes import Change
from trodden_learners.plans.degradation import levels
from trodden_learners.plans.effort import Effort, Meter, longest_segment
from trodden_learners.plans.history import History
from trodden_learners.plans.nodes import Node, Step, steps_of, walk
from trodden_learners.plans.revision import revise

MAX_ADVICE, MAX_OF_A_KIND, MAX_WARNINGS_OF_A_KIND = 12, 3, 10


@dataclass
class Knowledge:
    """What a task adds to a question."""

    history: History = field(default_factory=History)
    budget: float | None = None
    # Steps whose figures rest in good part on failures that named no step.
    guessed: frozenset[str] = frozenset()
    # Steps that no first attempt has run.
    only_later: frozenset[str] = frozenset()
    blocked: frozenset[str] = frozenset()
    warnings: list[str] = field(default_factory=list)
    # By measure, the steps whose figure is a share of what whole runs told.
    shared: dict[str, set[str]] = field(default_factory=dict)


def answer(question: PlanQuestion, knowledge: Knowledge) -> Json:
    if question.compares:
        return _comparison(question, knowledge)
    return _Analyst(question, knowledge).analysis()


def _comparison(question: PlanQuestion, knowledge: Knowledge) -> Json:
    analysts = {name: _Analyst(question, knowledge, name) for name in question.plans}
    items = [{"name": name, **analyst.summary()} for name, analyst in analysts.items()]

    def rank(item: Json) -> tuple[float, ...]:
        nodes = question.plans[item["name"]].size
        return -round(item["success"], PLACES), item["step_count"], nodes, item["calls"], item["cost"] or 0

    items.sort(key=rank)
    best = items[0]["name"]
    return {
        "best": best,
        "items": items,
        "budget": analysts[best].budget,
        "assumptions": _assumptions([each.plan for each in analysts.values()], knowledge),
    }


def _assumptions(plans: list[Node], knowledge: Knowledge) -> list[str]:
    sentences, steps = wording.second_tries(plans), [step for plan in plans for step in steps_of(plan)]
    shared = [
        f"`{measure}`"
        for measure, names in knowledge.shared.items()
        if any(step.name in names and getattr(step, measure) is None for step in steps)
    ]
    if shared:
        sentences.append(
            f"Where only whole runs told their {' and '.join(shared)}, a step's share is estimated."
        )
    return sentences


class _Analyst:
    def __init__(self, question: PlanQuestion, knowledge: Knowledge, name: str = "") -> None:
        self.budget = knowledge.budget if question.budget is None else question.budget
        self.plan = question.informed_plan(knowledge.history, name)
        self._steps = steps_of(self.plan)
        self._labels = wording.labels(self._steps)
        self._knowledge, self._expendable, self._meter = knowledge, question.expendable, Meter()
        self._lacking = {
            "cost": [step.name for step in self._steps if step.known_cost is None],
            "latency_ms": [step.name for step in self._steps if step.known_latency_ms is None],
        }

    def summary(self) -> Json:
        figures, weak = self._figures(self.plan), weak_steps(self.plan, gains(self.plan))
        return figures | {
            "step_count": len(self._steps),
            "weakest": weak[0][1].name if weak else None,
            "warnings": self._warnings(figures, fragility(self.plan)),
        }

    def analysis(self) -> Json:
        plan, budget = self.plan, self.budget
        adviser = Adviser(plan, self._knowledge.history, self._expendable)
        options, figures, kinds = adviser.options(), self._figures(plan), fragility(plan)
        warnings, revised = self._warnings(figures, kinds), None
        if budget is not None and not figures["within_budget"]:
            changes, sturdier = revise(adviser, options, budget)
            if within(sturdier.success, budget):
                made = [self._change(change, None) for change in changes]
                revised = self._figures(sturdier) | {"changes": made, "plan": written(sturdier)}
            else:
                warnings.append(
                    "No set of changes was found that meets the budget; the best reaches "
                    f"{wording.success(sturdier.success, budget)}. "
                    "The plan needs better tools or fewer steps."
                )
        return figures | {
            "budget": budget,
            "allowance": None if budget is None else allowance(plan, budget)._asdict(),
            "weakest": adviser.weak[0][1].name if adviser.weak else None,
            "steps": [
                {
                    "at": pointer(plan, address),
                    "step": node.name,
                    "p": node.chance,
                    "learned": node.p is None,
                    "success": node.success,
                    "gain": adviser.gain[address],
                }
                for address, node in walk(plan)
                if isinstance(node, Step)
            ],
            "longest_segment": list(longest_segment(plan)),
            "rework": self._spending(self._meter.rework(plan)),
            "degradation": levels(plan)._asdict(),
            "fragility": kinds,
            "advice": self._advice([option for option in options if option.doubt is None]),
            "what_ifs": self._advice([option for option in options if option.doubt is not None]),
            "revised": revised,
            "assumptions": [*_assumptions([plan], self._knowledge), wording.REPEATABLE],
            "warnings": warnings,
        }

    def _spending(self, effort: Effort) -> Json:
        unknown = [measure for measure, names in self._lacking.items() if len(names) == len(self._steps)]
        return effort._asdict() | dict.fromkeys(unknown)

    def _verdict(self, plan: Node) -> Json:
        is_within = None if self.budget is None else within(plan.success, self.budget)
        return {"success": plan.success, "within_budget": is_within} | self._spending(
            self._meter.effort(plan)
        )

    def _figures(self, plan: Node) -> Json:
        bounds = interval(plan)
        shown = None if bounds is None else {"low": bounds[0], "high": bounds[1]}
        return {"success": plan.success, "interval": shown} | self._verdict(plan)

    def _change(self, change: Change, doubt: Doubt | None) -> Json:
        covered = change.covered(self.plan)
        steps = [step for node in covered for step in steps_of(node)]
        names = [step.name for step in steps]
        return {
            "kind": change.kind,
            "at": pointer(self.plan, change.address),
            "steps": names,
            "text": wording.described(change, covered, [self._labels[step] for step in steps]),
            "caveat": wording.caveat(change, doubt, names),
        }

    def _advice(self, options: list[Option]) -> list[Json]:
        """A few of each kind, so that a dozen retries do not crowd out the one fallback."""
        kinds = [option.change.kind for option in options]
        varied = [o for rank, o in enumerate(options) if kinds[:rank].count(o.change.kind) < MAX_OF_A_KIND]
        return [
            self._change(change, doubt)
            | {"gain": max(round(plan.success - self.plan.success, PLACES), 0.0)}
            | self._verdict(plan)
            | {"plan": written(plan)}
            for change, plan, doubt in varied[:MAX_ADVICE]
        ]

    def _warnings(self, figures: Json, kinds: Json) -> list[str]:
        knowledge = self._knowledge
        warnings = [*knowledge.warnings]
        flattering = knowledge.history.flattering(self.plan)
        for (first, then), reckoned in list(flattering.items())[:MAX_WARNINGS_OF_A_KIND]:
            tries, failures = knowledge.history.sequels[first, then]
            second = "its retry" if first == then else f"its fallback {then!r}"
            warnings.append(
                f"{first!r} and {second} fail together: {failures:,} of {tries:,} such second tries failed, "
                f"where the plan reckons on {chance(1 - reckoned)}. Independence flatters the figure."
            )
        warnings += map(wording.lost, kinds["context"]["lost"][:MAX_WARNINGS_OF_A_KIND])
        if blocked := [step.name for step in self._steps if step.name in knowledge.blocked]:
            warnings.append(
                f"Blocked for now: {listed(blocked)}. The figures are for when the block has ended."
            )
        if guessed := [
            step.name for step in self._steps if step.p is None and step.name in knowledge.guessed
        ]:
            warnings.append(
                f"Failures that named no step were shared evenly among their path's steps, so the chance of "
                f"{listed(guessed)} is rough. Report `failed_step` to sharpen it."
            )
        if hard := [
            step.name
            for step in self._steps
            if step.p is None
            and step.name in knowledge.only_later
            and step.learned
            and not step.learned.after_failure
        ]:
            warnings.append(
                f"Only later attempts, which meet harder jobs, have run {listed(hard)}. "
                "As a first try, it may do better."
            )
        if (bounds := figures["interval"]) and self.budget is not None:
            low, high = bounds["low"], bounds["high"]
            if within(low, self.budget) != within(high, self.budget):
                low, high = (wording.success(end, self.budget) for end in (low, high))
                warnings.append(
                    f"Success may be anything from {low} to {high}, so more runs could put "
                    "the plan on either side of its budget."
                )
        for measure, names in self._lacking.items():
            if 0 < len(names) < len(self._steps):
                warnings.append(f"No `{measure}` is known for {listed(names)}, so the totals are too low.")
        if strangers := sorted(self._expendable - {step.name for step in self._steps}):
            warnings.append(f"`expendable` names {listed(strangers)}, which the plan does not have.")
        return warnings
