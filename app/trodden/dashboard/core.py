"""The dashboard's own pages, which are a feature like any other."""

from pathlib import Path

from trodden.dashboard.feature import Feature, Link
from trodden.dashboard.views import history, keys, learning, overview, settings, sign_in, steer, task, tools

FEATURE = Feature(
    "dashboard",
    Path(__file__).parent,
    routers=[
        view.router for view in (overview, task, history, learning, steer, settings, tools, keys, sign_in)
    ],
    navigation=[
        Link("Tasks", "/", 10),
        Link("Tools", "/tools", 20),
        Link("Audit", "/audit", 80),
        Link("Keys", "/keys", 90, admins_only=True),
    ],
    task_tabs=[
        Link("Paths", "/tasks/{task}", 10),
        Link("Steps", "/tasks/{task}/steps", 15),
        Link("Outcomes", "/tasks/{task}/outcomes", 20),
        Link("Learned", "/tasks/{task}/learned", 25),
        Link("Try it", "/tasks/{task}/try", 30),
        Link("Steer", "/tasks/{task}/steer", 70, admins_only=True),
        Link("Audit", "/tasks/{task}/audit", 80),
        Link("Settings", "/tasks/{task}/settings", 90),
    ],
)
