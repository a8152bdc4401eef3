"""An answer as `trodden analyze` prints it."""

from collections.abc import Iterator

from trodden.cli.output import counted
from trodden.dashboard.formats import duration, number
from trodden.domain.fields import Json
from trodden.plans.documents import to_yaml
from trodden.plans.question import with_plan
from trodden.plans.wording import allowed, chance, gained, success

MAX_CHANGES_SHOWN = 20


def report(answer: Json, request: Json) -> str:
    lines = _comparison(answer) if "items" in answer else _analysis(answer, request)
    return "\n".join([*lines, "", *answer["assumptions"]])


def _success(figures: Json, budget: float | None) -> str:
    bounds = figures["interval"]
    return success(figures["success"], budget) + (
        f" ({chance(bounds['low'])} to {chance(bounds['high'])})" if bounds else ""
    )


def _spending(figures: Json) -> str:
    cost = None if figures["cost"] is None else f"cost {number(figures['cost'])}"
    latency = None if figures["latency_ms"] is None else duration(figures["latency_ms"])
    calls = number(figures["calls"])
    return ", ".join(filter(None, [f"{calls} call{'' if calls == '1' else 's'}", cost, latency]))


def _standing(figures: Json, budget: float | None) -> str:
    if budget is None:
        return ""
    side = "within" if figures["within_budget"] else "OVER"
    failure = 1 - figures["success"]
    return f"; fails {chance(failure, budget)}, {side} the budget of {chance(budget, failure)}"


def _comparison(answer: Json) -> Iterator[str]:
    yield f"Best: {answer['best']}"
    width, budget = max(len(item["name"]) for item in answer["items"]), answer["budget"]
    for item in answer["items"]:
        yield f"  {item['name']:{width}}  works {_success(item, budget)}{_standing(item, budget)}"
        yield f"  {'':{width}}  {counted(item['step_count'], 'step')}; a run takes {_spending(item)}"
        yield from (f"  {'':{width}}  Warning: {warning}" for warning in item["warnings"])


def _analysis(answer: Json, request: Json) -> Iterator[str]:
    budget = answer["budget"]
    yield f"Works {_success(answer, budget)}{_standing(answer, budget)}."
    yield from (f"  {label:12} {text}" for label, text in _rows(answer))
    if answer["warnings"]:
        yield ""
        yield from (f"Warning: {warning}" for warning in answer["warnings"])
    for title, items in (("Advice", answer["advice"]), ("What if", answer["what_ifs"])):
        if items:
            yield f"\n{title} (points gained, chance after)"
        for item in items:
            yield f"  {gained(item['gain']):>6} {success(item['success'], budget):>8}  {item['text']}"
            if item["caveat"]:
                yield f"{'':19}{item['caveat']}"
    if revised := answer["revised"]:
        changes = revised["changes"]
        yield f"\nRevised plan: works {_success(revised, budget)} after {counted(len(changes), 'change')}"
        for change in changes[:MAX_CHANGES_SHOWN]:
            yield f"  {change['text']} {change['caveat'] or ''}".rstrip()
        if len(changes) > MAX_CHANGES_SHOWN:
            yield f"  …and {len(changes) - MAX_CHANGES_SHOWN:,} more."
        yield f"  A run then takes {_spending(revised)}.\n"
        yield to_yaml(with_plan(request, revised["plan"])).rstrip()


def _rows(answer: Json) -> Iterator[tuple[str, str]]:
    kinds = answer["fragility"]
    sequential, conditional, records, context = kinds.values()
    if answer["weakest"] is not None:
        yield "weakest", answer["weakest"]
    if answer["allowance"]:
        yield "budget", allowed(answer)
    yield "a run takes", _spending(answer)
    segment = counted(len(answer["longest_segment"]), "step")
    yield "rework", f"a failure wastes {_spending(answer['rework'])}; at most {segment} between checkpoints"
    yield "result", ", ".join(f"{level} {chance(share)}" for level, share in answer["degradation"].items())
    steps = counted(sequential["required_steps"], "required step")
    yield "sequential", f"{chance(sequential['failure'])} of runs fail, over {steps}"
    conditions = counted(len(conditional["conditions"]), "condition")
    misjudged = f"{chance(conditional['failure'])} more fail by misjudging {conditions}"
    yield "conditional", misjudged if conditional["conditions"] else "no branches"
    right = f"{chance(records['records_right'])} of records end right"
    if records["records_right"] != records["records_right_if_independent"]:
        right += f" ({chance(records['records_right_if_independent'])} if errors were independent)"
    yield "accumulation", right if records["steps"] else "no record error rates given"
    lost = len({loss["constraint"] for loss in context["lost"]})
    kept = f"{lost or 'none'} of {counted(len(context['constraints']), 'constraint')} lost"
    yield "context", kept if context["constraints"] else "no constraints given"
