"""The top of a task's first page: is it healthy, what is it doing, and what has it gained?"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from trodden.alerts.alert import Alert, incidents
from trodden.dashboard.charts.gain import task_panels
from trodden.dashboard.formats import counted, percent, reliability
from trodden.domain.fields import Json
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden.tasks import views
from trodden.tasks.gain import gain_view
from trodden_learners.core.intervals import Estimate, wilson


class Answer(NamedTuple):
    verdict: str
    tone: str
    why: str = ""


# By the band of the leading path.
DOING = {
    "exploring": Answer("Exploring", "accent", "No path leads clearly yet. The busiest is"),
    "leaning": Answer("Leaning to one path", "accent"),
    "preferred": Answer("Prefers one path", "accent"),
    "settled": Answer("Settled on one path", "accent"),
}
GAINED = {
    "better": ("Beats its baseline", "good"),
    "worse": ("Behind its baseline", "poor"),
    "undecided": ("Too early to tell", "unsure"),
    "shadow": ("Only watching", "unsure"),
}


def glance_view(state: TaskState, alerts: Sequence[Alert] | None, open_ended: bool) -> Json:
    """For `task_home.html`. `alerts` is None while they cannot be read."""
    summary = summarise(state)
    headline = views.headline(state.name, summary, state.watch.lock(time.time()))
    lately, jobs = wilson(*summary["lately"]), headline["jobs"]
    # Where failures are tried again, a cheap first attempt may be meant to fail often.
    success = Estimate(**jobs["success"]) if jobs["later"] else lately
    gain = gain_view(state) if state.settings.baseline else None
    return {
        "summary": summary,
        "headline": headline,
        "lately": lately,
        "alerts": alerts or [],
        "open_ended": open_ended,
        "health": _health(summary, success, alerts),
        "doing": _doing(headline, gain, open_ended),
        "gained": gain and Answer(*GAINED[gain["verdict"]], gain["why"]),
        "gain": gain,
        "gains": gain and task_panels(gain, state.gain.trial.comparison.history()),
    }


def _health(summary: Json, success: Estimate, alerts: Sequence[Alert] | None) -> Answer:
    goal_met, record = (summary["goal_status"] or {}).get("met"), reliability(success)
    if alerts is None:
        return Answer("Not known", "unsure", "Its alerts cannot be read now.")
    if alerts:
        return Answer("Needs attention", "poor", f"{counted(len(incidents(alerts)), 'open alert')}, below.")
    if not summary["outcomes"]:
        return Answer("Not known", "unsure", "Nothing has been reported.")
    if goal_met is False:
        return Answer("Missing its goal", "fair", "No alert is open yet.")
    if record == "unsure":
        return Answer("Too early to tell", "unsure", "It has had too few runs.")
    if goal_met:
        return Answer("Healthy", "good", "It meets its goal, and no alert is open.")
    if record == "poor":
        return Answer("Fails often", "fair", "No alert is open, but under 60% of its work succeeds.")
    return Answer("Healthy", "good", "No alert is open.")


def _doing(headline: Json, gain: Json | None, open_ended: bool) -> Answer:
    lock, leader = headline["lock"], headline["leader"]
    if lock:
        return Answer(f"{lock['mode'].capitalize()} to one path", "accent")
    if gain and gain["verdict"] == "shadow":
        return Answer("Following its baseline", "accent")
    if gain and gain["share"] and leader:
        # The baseline's own jobs count in K, so the band would credit the learner with its path.
        why = f"The baseline gets {percent(gain['share'])} of the work. In all, the busiest path is"
        return Answer("Learning beside a baseline", "accent", why)
    if open_ended:
        return Answer("Learning step by step", "accent", "Its runs follow no set path.")
    return DOING[leader["band"]] if leader else Answer("Waiting for runs", "unsure")
