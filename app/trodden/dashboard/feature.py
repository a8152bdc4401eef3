"""What a feature can add to the dashboard."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter
from starlette.requests import Request

from trodden.kit.schema import Json
from trodden.memory.task_memory import TaskMemory


class Link(NamedTuple):
    label: str
    # In a tab or a task's link, "{task}" stands for the task's name.
    url: str
    # Lower comes first. The dashboard's own are below 50 or above it.
    order: int = 50
    # This only hides the link. The route names its own roles.
    admins_only: bool = False


class Panel(NamedTuple):
    """A card on a task's first page."""

    title: str
    # It sees `memory`, and as `panel` what `load` gave.
    template: str
    # Gives None to leave the card out. A `Problem` is shown in the card.
    load: Callable[[Request, TaskMemory], Awaitable[Json | None]]


@dataclass(frozen=True)
class Feature:
    # Its templates are "NAME/page.html", and its files `static("NAME/file.css")`.
    name: str
    # Holds `templates/` and `static/`; either may be absent.
    folder: Path
    routers: Sequence[APIRouter] = ()
    navigation: Sequence[Link] = ()
    task_tabs: Sequence[Link] = ()
    # Buttons beside a task's name, for pages outside its tabs.
    task_links: Sequence[Link] = ()
    task_panels: Sequence[Panel] = ()
