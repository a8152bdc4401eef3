"""The links between tasks, with the weights that they have earned."""

import asyncio
from collections.abc import Iterable

import orjson
from sqlalchemy import Connection, select

from trodden.domain.fields import Json
from trodden.runtime.linked_tasks import hear_all, member_of
from trodden.server.service import Service
from trodden.state.task_state import TaskState
from trodden.storage.log import to_text
from trodden.storage.tables import tasks
from trodden_learners.auto import Auto
from trodden_learners.transfer.sample import MOST_RUNS
from trodden_learners.transfer.source import CONTEXTS_AT_ONCE
from trodden_learners.transfer.trust import spectral_radius, weights_of

MAX_LISTENERS = 200


def _listeners(connection: Connection, after: str, of: str | None = None) -> list[str]:
    """The tasks with links, or with a link to one task, in order of name; one more than are shown."""
    query = select(tasks.c.name, tasks.c.settings).where(tasks.c.settings.contains('"links":["'))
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


async def _member_memory(service: Service, name: str) -> TaskState | None:
    memory = await service.shelf.find(name)
    if memory is not None:
        await memory.bench.learner(Auto.name)
    return memory


async def _links_of(service: Service, name: str, exact: bool) -> list[Json]:
    """If `exact`, every run is scored afresh, so workers that are level with the logs agree."""
    memory = await service.shelf.find(name)
    links = []
    for other in memory.settings.links if memory else ():
        member = member_of(await _member_memory(service, other))
        link: Json = {"task": name, "learns_from": other, "trust": 0.0, "judged_on": 0, "missing": not member}
        if member and memory and (listener := memory.listener):
            voice = listener.source(member)
            for _ in range(MOST_RUNS // CONTEXTS_AT_ONCE if exact else 1):
                voice.review(listener.sample)
                await asyncio.sleep(0)
            link |= {"trust": voice.trust, "judged_on": voice.judged_on}
        links.append(link)
    weights = weights_of({link["learns_from"]: link["trust"] for link in links})
    return [link | {"weight": weights[link["learns_from"]]} for link in links]


async def graph_of(service: Service, listeners: Iterable[str], exact: bool) -> Json:
    rows = {name: await _links_of(service, name, exact) for name in listeners}
    links = [link for row in rows.values() for link in row]
    weights = {name: {link["learns_from"]: link["weight"] for link in row} for name, row in rows.items()}
    names = sorted({link[end] for link in links for end in ("task", "learns_from")})
    return {"tasks": names, "links": links, "radius": spectral_radius(weights)}


async def whole_graph(service: Service, after: str, exact: bool) -> Json:
    names = await service.database.read(_listeners, after)
    last = names[MAX_LISTENERS - 1] if len(names) > MAX_LISTENERS else None
    return await graph_of(service, names[:MAX_LISTENERS], exact) | {"next": last}


async def task_links(service: Service, memory: TaskState, exact: bool) -> Json:
    """With `around`: the links of the task and of those that it hears."""
    listeners = await service.database.read(_listeners, "", memory.name)
    if memory.settings.links:
        await memory.bench.learner(Auto.name)
    reached = [source.member.name for source in (await hear_all(service, memory)).sources]
    around = await graph_of(service, [memory.name, *reached], exact)
    return {
        "task": memory.name,
        "links": [link for link in around["links"] if link["task"] == memory.name],
        "hears": [
            {"task": member.name, "via": list(via), "trust": trust, "runs": member.model.runs}
            for member, via, trust in (await hear_all(service, memory)).sources
        ],
        "listeners": listeners[:MAX_LISTENERS],
        "radius": around["radius"],
        "around": around["links"],
    }
