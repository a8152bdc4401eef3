"""The features that bring pages. docs/dashboard.md tells how to write one."""

from functools import cache
from importlib import import_module

from trodden.dashboard.feature import Feature

# Each module has a `FEATURE`. They are named, not imported, since they import the dashboard themselves.
MODULES = [
    "trodden.dashboard.core",
    "trodden.plans.pages",
    "trodden.runs.pages",
    "trodden.links.pages",
    "trodden.evaluation.pages",
]


@cache
def installed() -> list[Feature]:
    return [import_module(module).FEATURE for module in MODULES]
