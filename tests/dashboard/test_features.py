"""A feature brings its pages by one line, without touching the dashboard's files."""

import re
import sys
from types import SimpleNamespace

import pytest
from starlette.requests import Request

from tests.support.api import A, running, runs
from tests.support.pages import visit, words
from trodden.access.roles import READERS
from trodden.dashboard import assets, features, templating
from trodden.dashboard.charts.lines import Series, line_chart
from trodden.dashboard.feature import Feature, Link, Panel
from trodden.dashboard.pages import page_router, render_task
from trodden.kit.problems import invalid
from trodden.service import service_of
from trodden.web import app

FILES = {
    "templates/page.html": """{% extends "dashboard/task_layout.html" %}
        {% block head %}<link rel="stylesheet" href="{{ static('extra/own.css') }}">{% endblock %}
        {% block content %}{{ charts.plot(chart, "Two lines") }}{% endblock %}""",
    "templates/panel.html": "{{ memory.name }} has {{ panel.count | counted('outcome') }}",
    "static/own.css": "p { color: teal }",
}

router = page_router()


@router.get("/tasks/{task}/extra", openapi_extra=READERS)
async def extra_page(request: Request, task: str):
    chart = line_chart([1, 2], [Series("rising", [0, 1]), Series("falling", [1, 0])])
    return render_task(request, await service_of(request).shelf.get(task), "extra/page.html", chart=chart)


async def load_panel(request, memory):
    if memory.name == "refused":
        raise invalid("task", "it has too few runs")
    return {"count": memory.outcomes} if memory.name == "t" else None


def forget_features():
    for cached in (features.installed, assets.assets, templating.environment):
        cached.cache_clear()


@pytest.fixture
def extended(tmp_path, sqlite_url, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    feature = Feature(
        "extra",
        tmp_path,
        navigation=[Link("Elsewhere", "/elsewhere")],
        task_tabs=[Link("Extra", "/tasks/{task}/extra")],
        task_links=[Link("Open elsewhere", "/elsewhere?task={task}")],
        task_panels=[Panel("Counted", "extra/panel.html", load_panel)],
    )
    monkeypatch.setitem(sys.modules, "extra_pages", SimpleNamespace(FEATURE=feature))
    monkeypatch.setattr(features, "MODULES", [*features.MODULES, "extra_pages"])
    monkeypatch.setattr(app, "ROUTERS", [router, *app.ROUTERS])
    forget_features()
    with running(sqlite_url) as api:
        yield api
    forget_features()


def test_a_feature_adds_links_a_tab_a_panel_and_files(extended):
    extended.report(runs(A, 2) + runs(A, 1, task="a&b") + runs(A, 1, task="refused"))
    assert "Counted t has 2 outcomes" in words(visit(extended, "/tasks/t"))
    assert "Counted task: it has too few runs" in words(visit(extended, "/tasks/refused"))
    assert "Counted" not in words(visit(extended, "/tasks/a%26b"))
    page = visit(extended, "/tasks/a%26b/extra")
    for link in ('"/elsewhere"', '"/elsewhere?task=a%26b"', '"/tasks/a%26b/extra" aria-current="page"'):
        assert f"href={link}" in page.text
    assert words(page).endswith("rising falling")
    assert extended.http.get(re.search(r'/static/extra/[^"]+', page.text)[0]).text == FILES["static/own.css"]
