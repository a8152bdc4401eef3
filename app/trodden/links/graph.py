"""The links between tasks, with the weights that they have earned."""

from collections.abc import Iterable, Sequence

import orjson
from sqlalchemy import Connection, select

from trodden.domain.fields import Json
from trodden.domain.scope import TaskScope
from trodden.runtime.held_task import HeldTask
from trodden.runtime.linked_tasks import LinkedTasks, Ready
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.storage.database import Database
from trodden.storage.log import to_text
from trodden.storage.scopes import within
from trodden.storage.tables import tasks
from trodden_learners.transfer import (
    LINKED_LEARNER,
    REVIEWS_TO_SETTLE,
    Member,
    Reached,
    spectral_radius,
    weights_of,
)

MAX_LISTENERS = 200


def _listeners(connection: Connection, scope: TaskScope, after: str, of: str | None = None) -> list[str]:
    """The tasks with links, or with a link to one task, in order of name; one more than are shown."""
    query = select(tasks.c.name, tasks.c.settings).where(tasks.c.settings.contains('"links":["'))
    query = query.where(within(connection, tasks.c.name, scope))
    if of is not None:
        query = query.where(tasks.c.settings.contains(to_text(of), autoescape=True))
    found: list[str] = []
    while rows := connection.execute(
        query.where(tasks.c.name > after).order_by(tasks.c.name).limit(MAX_LISTENERS + 1)
    ).all():
        for name, settings in rows:
            # The text may have matched a step's name.
            links = orjson.loads(settings).get("links")
            if links and (of is None or of in links):
                found.append(name)
        if len(found) > MAX_LISTENERS:
            break
        after = rows[-1].name
    return found


def _why_unused(state: TaskState, neighbour: Member, sources: Sequence[Reached]) -> str | None:
    if state.settings.learner != LINKED_LEARNER:
        return "learner"
    # One with nothing of its own to lend may still pass on what it hears.
    models = [neighbour.model, *(each.member.model for each in sources if neighbour.name in each.via)]
    if not any(model.runs for model in models):
        return "no_runs"
    declared, evidence = state.settings.declared, state.evidence
    own = {*(declared.steps if declared else ()), *evidence.steps, *evidence.later.steps}
    # A task with no steps yet may be sent any as `candidates`.
    if own and all(own.isdisjoint(model.layout.steps.numbers) for model in models):
        return "no_shared_step"
    return None


class LinkGraphs:
    """If `exact`, every run is scored afresh, so workers that are level with the logs agree.

    A link is shown only if the scope has both its ends.
    """

    def __init__(self, database: Database, tasks: TaskCache, linked: LinkedTasks) -> None:
        self._database, self._tasks, self._linked = database, tasks, linked

    async def task_links(self, task: HeldTask, scope: TaskScope, exact: bool) -> Json:
        """With `around`: the links of the task and of those that its links lead to."""

        def reached(ready: Ready) -> list[Json]:
            return [
                {"task": member.name, "via": list(via), "trust": trust, "runs": member.model.runs}
                for member, via, trust in ready.sources
                if all(name in scope for name in (member.name, *via))
            ]

        async def hears() -> list[Json]:
            has_links = task.state.settings.links
            return (
                await self._linked.with_learner(task, LINKED_LEARNER, "sources", reached) if has_links else []
            )

        listeners = await self._database.read(_listeners, scope, "", task.name)
        around = await self._graph_of(
            [task.name, *(source["task"] for source in await hears())], scope, exact
        )
        return {
            "task": task.name,
            "links": [link for link in around["links"] if link["task"] == task.name],
            "hears": await hears(),
            "listeners": listeners[:MAX_LISTENERS],
            "radius": around["radius"],
            "around": around["links"],
        }

    async def _graph_of(self, listeners: Iterable[str], scope: TaskScope, exact: bool) -> Json:
        rows = {
            name: [link for link in await self._links_of(name, exact) if link["learns_from"] in scope]
            for name in listeners
        }
        links = [link for row in rows.values() for link in row]
        weights = {name: {link["learns_from"]: link["weight"] for link in row} for name, row in rows.items()}
        names = sorted({link[end] for link in links for end in ("task", "learns_from")})
        return {"tasks": names, "links": links, "radius": spectral_radius(weights)}

    async def whole_graph(self, scope: TaskScope, after: str, exact: bool) -> Json:
        names = await self._database.read(_listeners, scope, after)
        last = names[MAX_LISTENERS - 1] if len(names) > MAX_LISTENERS else None
        return await self._graph_of(names[:MAX_LISTENERS], scope, exact) | {"next": last}

    async def _links_of(self, name: str, exact: bool) -> list[Json]:
        task = await self._tasks.find(name)
        if task is None or not task.state.settings.links:
            return []

        def reviewed(ready: Ready) -> list[Json]:
            links, listener = [], task.state.listener
            for other in task.state.settings.links:
                member = (ready.members or {}).get(other)
                link = {
                    "task": name,
                    "learns_from": other,
                    "trust": 0.0,
                    "judged_on": 0,
                    "missing": not member,
                    "unused": _why_unused(task.state, member, ready.sources) if member else None,
                }
                if member and listener:
                    source = listener.source(member)
                    for _ in range(REVIEWS_TO_SETTLE if exact else 1):
                        source.review(listener.sample)
                    link |= {"trust": source.trust, "judged_on": source.judged_on}
                links.append(link)
            return links

        for other in task.state.settings.links:
            await self._linked.prepare(other)
        links = await self._linked.with_learner(task, LINKED_LEARNER, ("links", exact), reviewed)
        weights = weights_of({link["learns_from"]: link["trust"] for link in links})
        return [link | {"weight": weights[link["learns_from"]]} for link in links]
