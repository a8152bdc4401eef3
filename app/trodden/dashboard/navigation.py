"""The dashboard's menus, in the order shown."""

from typing import NamedTuple


class NavItem(NamedTuple):
    label: str
    # "{task}" stands for the task's name.
    url: str
    # This only hides the item. The route names its own roles.
    admins_only: bool = False
    # Pages with the same one share a tab, which opens on the first.
    tab: str = ""


MENUS = {
    "navigation": [
        NavItem("Tasks", "/"),
        NavItem("Alerts", "/alerts"),
        NavItem("Tools", "/tools"),
        NavItem("Runs", "/runs"),
        NavItem("Traces", "/traces"),
        NavItem("Links", "/links"),
        NavItem("Plans", "/plans"),
        NavItem("Config", "/config"),
        NavItem("Audit", "/audit"),
        NavItem("Users", "/users", admins_only=True),
        NavItem("Keys", "/keys", admins_only=True),
    ],
    "task_tabs": [
        NavItem("Overview", "/tasks/{task}"),
        NavItem("Steps", "/tasks/{task}/steps"),
        NavItem("Outcomes", "/tasks/{task}/outcomes", tab="History"),
        NavItem("Guided runs", "/tasks/{task}/runs", tab="History"),
        NavItem("Audit", "/tasks/{task}/audit", tab="History"),
        NavItem("Learned", "/tasks/{task}/learned", tab="Learning"),
        NavItem("Try it", "/tasks/{task}/try", tab="Learning"),
        NavItem("Evaluation", "/tasks/{task}/evaluation", tab="Learning"),
        NavItem("Steer", "/tasks/{task}/steer", admins_only=True),
        NavItem("Settings", "/tasks/{task}/settings"),
    ],
    # Buttons beside a task's name, for pages outside its tabs.
    "task_links": [NavItem("Analyse the leading path", "/plans?task={task}")],
}
