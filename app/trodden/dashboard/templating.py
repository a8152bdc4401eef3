"""The one Jinja environment, with what every template can use."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from trodden.alerts.alert import TITLES, incidents
from trodden.dashboard.assets import static
from trodden.dashboard.charts.lines import sparkline
from trodden.dashboard.formats import FILTERS
from trodden.dashboard.forms import DURATIONS
from trodden.dashboard.visit import current, task_url

# Each can use those before it.
MACROS = ("ui", "forms", "charts", "json", "goal", "alerting")


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("trodden.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= FILTERS
    jinja.globals.update(
        visit=current.get, static=static, task_url=task_url, sparkline=sparkline, durations=DURATIONS
    )
    jinja.globals.update(alert_titles=TITLES, incidents=incidents)
    for name in MACROS:
        jinja.globals[name] = jinja.get_template(f"macros/{name}.html").module
    return jinja
