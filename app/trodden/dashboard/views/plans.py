"""The dashboard's pages for plans and for delegation drift."""

from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.charts import plans as drawing
from trodden.dashboard.charts.lines import Curve, Tick, across, line_chart
from trodden.dashboard.forms import form_of, number_in, text_in
from trodden.dashboard.pages import page_router, render
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, TaskName
from trodden.domain.validation import validate
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.plans import wording
from trodden.plans.analysis import answer
from trodden.plans.delegation import delegation
from trodden.plans.documents import as_request, decoded, from_json_or_yaml, to_yaml
from trodden.plans.grammar import PlanReader
from trodden.plans.question import PlanQuestion, read_question
from trodden.plans.requests import MAX_GENERATIONS, DelegationRequest
from trodden.plans.serving import Planner
from trodden.runtime.task_cache import TaskCache
from trodden.state.summary import leader_of

EXAMPLE = """\
budget: 0.1
plan:
  sequence:
    - {step: fetch, p: 0.95, cost: 0.001, latency_ms: 400}
    - fallback:
        - {step: parse, p: 0.8, cost: 0, latency_ms: 50}
        - {step: ocr, p: 0.7, cost: 0.01, latency_ms: 2500}
    - {step: summarise, p: 0.9, cost: 0.02, latency_ms: 1800}
    - optional: {step: translate, p: 0.85, cost: 0.01, latency_ms: 900}
"""
PRESETS = {
    "Default": DelegationRequest(),
    "Strict": DelegationRequest(human_weight=0.9, efficiency=0.5, drift=0.04),
}

router = page_router()


@router.get("/plans", openapi_extra=READERS | SCOPED)
async def plans_page(request: Request, task: TaskName | None = None) -> Response:
    """An example, or the task's leading path."""
    if task is None:
        return await _page(request, EXAMPLE, None, None)
    if not (leader := await provide(request, TaskCache).read(task, leader_of)):
        why = "has no runs yet" if leader is None else "mostly uses no tool"
        return render(request, "plans/plan.html", **_form("", task, None), nothing=f"This task {why}.")
    return await _page(request, to_yaml({"sequence": list(leader)}), task, None)


@router.post("/plans", openapi_extra=READERS | SCOPED)
async def analyse_typed_plan(request: Request) -> Response:
    form = form_of(request)
    try:
        budget = number_in(form, "budget")
    except Problem as problem:
        return render(request, "plans/plan.html", problem, **_form("", None, None))
    return await _page(request, form.get("plan", ""), text_in(form, "task"), budget)


def _form(text: str, task: str | None, budget: float | None) -> Json:
    return {"text": text, "task": task, "budget": budget, "words": wording}


async def _page(request: Request, text: str, task: str | None, budget: float | None) -> Response:
    planner, form = provide(request, Planner), _form(text, task, budget)

    def read() -> PlanQuestion:
        fields = as_request(from_json_or_yaml(decoded(text.encode(), "plan"), "plan"), "plan")
        fields |= {name: form[name] for name in ("task", "budget") if form[name] is not None}
        return read_question(fields, compares="plans" in fields)

    def draw() -> Response:
        found, history = answer(question, knowledge), knowledge.history
        drawn = {name: drawing.boxes(question.informed_plan(history, name)) for name in question.plans}
        if revised := found.get("revised"):
            sturdier = history.informed(PlanReader().read(revised["plan"]))
            form["revised_boxes"] = drawing.boxes(sturdier, max(step["gain"] for step in found["steps"]))
            form["revised_text"] = to_yaml({"plan": revised["plan"]})
        return render(request, "plans/plan.html", **form, question=question, answer=found, drawn=drawn)

    try:
        question = await planner.aside(read)
        knowledge = await planner.knowledge_for(question, scope_of(request))
        return await planner.aside(draw)
    except Problem as problem:
        return render(request, "plans/plan.html", problem, **form)


def _delegation_asked(request: Request) -> Json:
    query = request.query_params
    fields: Json = {
        name: number_in(query, name) for name in DelegationRequest.model_fields if name != "chokepoint"
    }
    if query.get("chokepoint", "yes") not in ("yes", "no"):
        raise invalid("chokepoint", "should be yes or no")
    fields["chokepoint"] = query.get("chokepoint") != "no"
    given = {name: value for name, value in fields.items() if value is not None}
    return delegation(validate(given, DelegationRequest))


def _query(inputs: Json) -> str:
    return urlencode(inputs | {"chokepoint": "yes" if inputs["chokepoint"] else "no"})


@router.get("/plans/delegation", openapi_extra=READERS | SCOPED)
async def delegation_page(request: Request) -> Response:
    found = _delegation_asked(request)
    rows = found["by_generation"]
    series = [
        Curve("Retention", [row["retention"] for row in rows], "s0"),
        Curve("Divergence", [row["divergence"] for row in rows], "s5"),
    ]
    chart = line_chart(range(len(rows)), series)
    # Whole generations, evenly spaced.
    marked = range(0, len(rows), max(len(rows) // 5, 1))
    chart.x_ticks = [Tick(across(range(len(rows)), n), str(n)) for n in marked]
    return render(
        request,
        "plans/delegation.html",
        answer=found,
        query=_query(found["inputs"]),
        presets={name: _query(preset.model_dump()) for name, preset in PRESETS.items()},
        network=drawing.network(found["network"]),
        chart=chart,
        max_generations=MAX_GENERATIONS,
    )


@router.get("/plans/delegation/export", openapi_extra=READERS | SCOPED)
async def export_delegation(request: Request) -> Response:
    download = {"Content-Disposition": 'attachment; filename="delegation.json"'}
    return bodies.json_response(_delegation_asked(request), headers=download)
