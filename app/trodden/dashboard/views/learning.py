"""What a learner has learned, and what each would suggest. Neither counts as a decision."""

from collections import Counter
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.recommend import insight
from trodden.dashboard.formats import as_json
from trodden.dashboard.forms import lines_in
from trodden.dashboard.pages import page_router, render_task
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.http.roles import READERS
from trodden.recommend.engine import weigh
from trodden.recommend.explanation import explain
from trodden.recommend.schemas import Ask, ask_of_query
from trodden.server.service import Service, service_of
from trodden.state.summary import latest_runs
from trodden.state.task_state import TaskState
from trodden_learners.registry import LEARNERS

CONTEXT_FIELDS, EXAMPLES = 9, 12
FIELDS = ("learner", "user", "context")

router = page_router()


def _ask(form: QueryParams, task: str) -> Ask:
    """The form read as GET /v1/recommend reads its query, without the fields left blank."""
    pairs = [
        (name, value)
        for name, value in form.multi_items()
        if value.strip() and (name in FIELDS or name.startswith("context."))
    ]
    pairs += [(name, step) for name in ("done", "avoid") for step in lines_in(form, name) or ()]
    return ask_of_query(urlencode(pairs).encode(), task=task)


@router.get("/tasks/{task}/learned", openapi_extra=READERS)
async def learned_page(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    memory = await service.shelf.get(task)
    name, learned, refused = memory.settings.learner, {}, None
    try:
        ask = _ask(request.query_params, task)
        name = ask.learner or name
        if memory.space.size:
            learned = await insight(service, ask)
    except Problem as problem:
        refused = problem
    parts = {key: value for key, value in learned.items() if key not in ("task", "learner")}
    return render_task(
        request,
        memory,
        "learned.html",
        refused,
        learner=LEARNERS[name],
        names=LEARNERS,
        parts=parts,
    )


@router.get("/tasks/{task}/try", openapi_extra=READERS)
async def try_page(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    memory = await service.shelf.get(task)
    answers, refused = [], None
    # Building every learner is dear, so it waits until the form is sent.
    if request.query_params:
        try:
            ask = _ask(request.query_params, task)
            names = dict.fromkeys([memory.settings.learner, *LEARNERS])
            answers = [await _answer(service, ask.model_copy(update={"learner": name})) for name in names]
        except Problem as problem:
            refused = problem
    votes = Counter(answer["path"] for answer in answers).most_common(5)
    values = {"answers": answers, "votes": votes, "examples": _examples(memory)}
    return render_task(request, memory, "try.html", refused, **values)


async def _answer(service: Service, ask: Ask) -> Json:
    situation = await weigh(service, ask)
    (path, chance), *others = situation.odds.table()
    runners_up = [other for other in others[:1] if other[1] >= 0.05]
    kind = LEARNERS[situation.learner]
    return explain(situation, path) | {"path": path, "chance": chance, "others": runners_up, "kind": kind}


def _examples(memory: TaskState) -> dict[str, list[str]]:
    """The task's commonest context keys, each with values that it has had lately."""
    contexts = [run.context for run in latest_runs(memory)]
    examples = {}
    for key, _ in Counter(memory.context_keys).most_common(CONTEXT_FIELDS):
        seen = Counter(context[key] for context in contexts if key in context).most_common(EXAMPLES)
        examples[key] = [value if isinstance(value, str) else as_json(value) for value, _ in seen]
    return examples
