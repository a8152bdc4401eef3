"""What a learner has learned, and what each would suggest. Neither counts as a decision."""

from collections import Counter
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.formats import as_json
from trodden.dashboard.forms import lines_in
from trodden.dashboard.pages import page_router, render_task
from trodden.domain.ask import Ask
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, TaskName
from trodden.http.parts import provide
from trodden.http.query import ask_of_query
from trodden.http.roles import READERS
from trodden.imports.cells import read_attempts
from trodden.recommend.recommender import Recommender
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden_learners.registry import LEARNERS

CONTEXT_FIELDS, EXAMPLES = 9, 12
FIELDS = ("learner", "user", "context", "text", "attempts")

router = page_router()


def _ask(form: QueryParams, task: str) -> Ask:
    """The form read as GET /v1/recommend reads its query, without the fields left blank."""
    pairs = [
        (name, value)
        for name, value in form.multi_items()
        if value.strip() and (name in FIELDS or name.startswith("context."))
    ]
    pairs += [(name, step) for name in ("done", "avoid") for step in lines_in(form, name) or ()]
    try:
        if tried := read_attempts(lines_in(form, "tried") or ()):
            pairs.append(("tried", as_json(tried)))
    except ValueError as cause:
        raise invalid("tried", str(cause)) from None
    return ask_of_query(urlencode(pairs).encode(), task=task)


@router.get("/tasks/{task}/learned", openapi_extra=READERS)
async def learned_page(request: Request, task: TaskName) -> Response:
    held = await provide(request, TaskCache).get(task)
    name, learned, refused, no_path = held.state.settings.learner, {}, None, None
    try:
        ask = _ask(request.query_params, task)
        name = ask.learner or name
        learned = await provide(request, Recommender).insight(ask)
    except Problem as problem:
        refused, no_path = (None, problem.detail) if problem.status == 409 else (problem, None)
    parts = {key: value for key, value in learned.items() if key not in ("task", "learner")}
    return await render_task(
        request,
        task,
        "learned.html",
        refused,
        learner=LEARNERS[name],
        names=LEARNERS,
        parts=parts,
        no_path=no_path,
    )


@router.get("/tasks/{task}/try", openapi_extra=READERS)
async def try_page(request: Request, task: TaskName) -> Response:
    held = await provide(request, TaskCache).get(task)
    answers, refused = [], None
    # Building every learner is dear, so it waits until the form is sent.
    if request.query_params:
        try:
            ask = _ask(request.query_params, task)
            names = dict.fromkeys([held.state.settings.learner, *LEARNERS])
            answers = [await _answer(request, ask.model_copy(update={"learner": name})) for name in names]
        except Problem as problem:
            refused = problem
    votes = Counter(answer["path"] for answer in answers if not answer["give_up"]).most_common(5)
    return await render_task(request, task, "try.html", refused, _examples, answers=answers, votes=votes)


async def _answer(request: Request, ask: Ask) -> Json:
    answer = await provide(request, Recommender).dry_run(ask)
    (_, chance), *others = answer["table"]
    # The suppressed paths have 2% between them, and are shown too.
    runners_up = [other for other in others[:2] if other[1] >= 0.01]
    return answer | {"chance": chance, "others": runners_up, "kind": LEARNERS[answer["learner"]]}


def _examples(state: TaskState) -> Json:
    """The task's commonest context keys, each with values that it has had lately."""
    contexts = [run.context for run in state.recent.latest()]
    examples = {}
    for key, _ in Counter(state.context_keys).most_common(CONTEXT_FIELDS):
        seen = Counter(context[key] for context in contexts if key in context).most_common(EXAMPLES)
        examples[key] = [value if isinstance(value, str) else as_json(value) for value, _ in seen]
    return {"examples": examples}
