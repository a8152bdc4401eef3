"""Compiling a run's context. It has a fixed number of slots, so it does not grow with the run."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from trodden.domain.distil.cleaning import one_line
from trodden.domain.distil.facts import Fact
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.runs.metrics import BYTES_PER_TOKEN, TOKEN_RULE, count_tokens, landmarks_of, measure, size_of
from trodden.runs.state import GuidedRun, Route
from trodden.runs.working import Working

DEFAULT_TOKENS = 2000
STEPS_AHEAD = 3
FLUSHED = "Hypotheses flushed: they repeat a failure. Try another."
STUCK = "Stuck in a loop; hypotheses flushed. Change approach."


class Need(IntEnum):
    """A tight budget goes to the first of these."""

    ERROR = auto()
    NOTICE = auto()
    NEXT = auto()
    LATEST = auto()
    DETAIL = auto()
    EARLIER = auto()


class Line(NamedTuple):
    need: Need
    label: str
    text: str
    kind: Literal["reasoning", "tool", "guidance"]


def compile_context(run: GuidedRun, budget: int | None = None) -> Json:
    """By default there is room for DEFAULT_TOKENS beside the goal and the invariants."""
    brief, working = run.brief, run.state.working
    fixed = "\n".join([f"Goal: {brief.goal}", *(f"Rule: {rule}" for rule in brief.invariants)])
    least = count_tokens(fixed)
    budget = least + DEFAULT_TOKENS if budget is None else budget
    if least > budget:
        raise invalid(
            "tokens", f"the goal and the invariants need {least}, and are never cut. Ask for that many."
        )
    lines = list(_lines(run))
    shown = _fitting(lines, budget * BYTES_PER_TOKEN - size_of(fixed))
    text = "\n".join([fixed, *(line.label + line.text for line in shown)])
    metrics = measure(
        text,
        [brief.goal, *brief.invariants],
        [line.text for line in shown if line.kind == "reasoning"],
        [line.text for line in shown if line.kind == "tool"],
        run.state.raw_tokens,
        landmarks_of(working.failure.fact) if working.failure else (),
    )
    return {
        "text": text,
        "tokens": metrics["tokens"],
        "budget": budget,
        "left_out": len(lines) - len(shown),
        "token_rule": TOKEN_RULE,
        "metrics": metrics | {"egi": working.egi},
    }


def _fitting(lines: list[Line], room: int) -> list[Line]:
    """Whole lines only, the most needed and then the newest first. They keep their order."""
    chosen: list[int] = []
    for at in sorted(range(len(lines)), key=lambda at: (lines[at].need, -at)):
        line = lines[at]
        orphan = line.need == Need.DETAIL and not any(lines[n].need == Need.ERROR for n in chosen)
        if (size := 1 + size_of(line.label + line.text)) <= room and not orphan:
            room -= size
            chosen.append(at)
    return [lines[at] for at in sorted(chosen)]


def _lines(run: GuidedRun) -> Iterator[Line]:
    """Each is one line behind a label, so that nothing a tool prints can pose as the goal."""
    state, working = run.state, run.state.working
    for need, summary in zip(_needs(len(state.recent_milestones)), state.recent_milestones, strict=True):
        yield Line(need, "Milestone: ", one_line(summary), "reasoning")
    for need, held in zip(_needs(len(working.hypotheses)), working.hypotheses, strict=True):
        yield Line(need, "Failed idea: " if held.failed else "Thought: ", held.text, "reasoning")
    yield from _facts(working)
    if working.flushed:
        yield Line(Need.NOTICE, "", STUCK if working.stuck else FLUSHED, "guidance")
    yield Line(
        Need.NEXT, "Next: ", _plan(state.route) if state.status == "open" else "the run has ended", "guidance"
    )


def _needs(count: int) -> list[Need]:
    return [Need.LATEST if at == count - 1 else Need.EARLIER for at in range(count)]


def _facts(working: Working) -> Iterator[Line]:
    failure = working.failure
    facts = working.facts if failure is None or failure in working.facts else [failure, *working.facts]
    for need, seen in zip(_needs(len(facts)), facts, strict=True):
        label = f"{'OK' if seen.success else 'Failed'} {seen.step}: "
        yield Line(Need.ERROR if seen == failure else need, label, seen.fact.summary, "tool")
        if seen == failure:
            yield from (Line(Need.DETAIL, "> ", line, "tool") for line in _unsaid(seen.fact))


def _unsaid(fact: Fact) -> list[str]:
    """The lines that add to its summary."""

    def said(line: str) -> bool:
        return line in fact.summary or any(
            (error.message and error.message in line)
            or (error.file and error.file in line and str(error.line) in line)
            for error in fact.errors
        )

    return [line for line in fact.lines if not said(line)]


def _plan(route: Route) -> str:
    if route.advised and route.complete:
        return f"finish, if the goal is met. {route.why}"
    if route.next is None:
        return "finish; every step has worked" if route.complete else f"nothing. {route.why}"
    return ", then ".join(route.rest[:STEPS_AHEAD]) + (", …" if route.rest[STEPS_AHEAD:] else "")
