"""The dashboard's pages for plans and for delegation drift."""

from typing import Literal
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.charts import plans as drawing
from trodden.dashboard.charts.lines import Curve, Tick, across, line_chart
from trodden.dashboard.formats import spelt
from trodden.dashboard.forms import form_of, number_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.plan_editor import Editor, from_address, from_form, typed_in
from trodden.dashboard.views.task import path_id
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, TaskName
from trodden.domain.validation import validate
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.plans import wording
from trodden.plans.analysis import answer
from trodden.plans.delegation import delegation
from trodden.plans.documents import to_yaml
from trodden.plans.grammar import PlanReader
from trodden.plans.question import with_plan
from trodden.plans.requests import MAX_GENERATIONS, DelegationRequest
from trodden.plans.serving import Planner
from trodden.runtime.task_cache import TaskCache
from trodden.state.summary import leader_of
from trodden.state.task_state import TaskState
from trodden.tasks.views import listed_paths
from trodden_learners.core.run import Path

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
PATHS_OFFERED = 50
# Proxies commonly refuse a request line of over 8 KB.
LONGEST_ADDRESS = 7000

router = page_router()


@router.get("/plans", openapi_extra=READERS | SCOPED)
async def plans_page(request: Request, task: TaskName | Literal[""] = "") -> Response:
    """The plans in the address; else one or two of the task's paths; else an example."""
    query = request.query_params
    if "p" in query:
        return await _page(request, from_address(query))
    if not task:
        return await _page(request, Editor(EXAMPLE), is_example=True)
    try:
        chosen, offered = await provide(request, TaskCache).read(task, lambda state: _paths(state, query))
    except Problem as problem:
        return _render(request, Editor(), problem)
    if not chosen:
        return _render(request, Editor(task=task), paths=offered, chosen=[])
    first, second, *_ = [*(to_yaml({"sequence": list(path)}) for path in chosen), ""]
    return await _page(request, Editor(first, second, task), paths=offered, chosen=list(map(path_id, chosen)))


def _paths(state: TaskState, query: QueryParams) -> tuple[list[Path], list[tuple[str, str]]]:
    """Those that the address names, or else the leader; and the choices to offer."""
    known = {path_id(path): path for path in listed_paths(state, {}) if path}
    named = [query[field] for field in ("path", "against") if query.get(field)]
    if not known.keys() >= set(named):
        raise invalid("path", "the task no longer has this path.")
    chosen = [known[each] for each in named] or [path for path in [leader_of(state)] if path]
    offered = dict.fromkeys([*list(known.values())[:PATHS_OFFERED], *chosen])
    return chosen, [(path_id(path), spelt(path)) for path in offered]


@router.post("/plans", openapi_extra=READERS | SCOPED)
async def analyse_typed_plan(request: Request) -> Response:
    form = form_of(request)

    def read() -> tuple[Editor, str]:
        editor = from_form(form)
        if task := editor.question().task:
            scope_of(request).check_read(task)
        return editor, editor.address()

    try:
        editor, address = await provide(request, Planner).aside(read)
    except Problem as problem:
        response = _render(request, Editor(*typed_in(form)), problem)
    else:
        if len(address) <= LONGEST_ADDRESS:
            return redirect(request, address)
        response = await _page(request, editor)
    # Back can show the answer to a form only if the browser may keep it.
    response.headers["Cache-Control"] = "private, no-cache"
    return response


def _render(request: Request, editor: Editor, refused: Problem | None = None, **shown: object) -> Response:
    return render(request, "plans/plan.html", refused, editor=editor, words=wording, **shown)


async def _page(request: Request, editor: Editor, **shown: object) -> Response:
    planner = provide(request, Planner)

    def draw() -> Response:
        found, history = answer(question, knowledge), knowledge.history
        drawn = {name: drawing.boxes(question.informed_plan(history, name)) for name in question.plans}
        more: Json = {"question": question, "answer": found, "drawn": drawn}
        if revised := found.get("revised"):
            sturdier = history.informed(PlanReader().read(revised["plan"]))
            more["revised_boxes"] = drawing.boxes(sturdier, max(step["gain"] for step in found["steps"]))
            more["revised_text"] = to_yaml(with_plan(editor.document(), revised["plan"]))
        return _render(request, editor, None, **shown, **more)

    try:
        question = await planner.aside(editor.question)
        knowledge = await planner.knowledge_for(question, scope_of(request))
        return await planner.aside(draw)
    except Problem as problem:
        return _render(request, editor, problem, **shown)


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
