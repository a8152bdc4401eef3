"""Running a path of tools, each on what the one before returned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from trodden_client._attempt import PathAttempt, Step
from trodden_client._driving import PendingCall, Script
from trodden_client._errors import TroddenError, describe, is_failure
from trodden_client._request import PathRequest
from trodden_client._routing import PathFinder, giving_up
from trodden_client._warnings import Warnings

Tools = Mapping[str, Callable[[Any], Any]]
Costs = Mapping[str, float | Callable[[Any], float | None]]
Reward = Callable[[Any], Any]


@dataclass(frozen=True)
class Result:
    # What the last tool returned.
    value: Any
    # The path that worked.
    path: tuple[str, ...]
    # Of the outcomes, one for each attempt.
    ids: tuple[str, ...]
    # What each step that failed raised, the last time that it did.
    errors: Mapping[str, Exception]


def follow(
    finder: PathFinder,
    request: PathRequest,
    tools: Tools,
    value: Any,
    costs: Costs | None,
    reward: Reward | None,
) -> Script[Result]:
    finder.check(request)
    check_scoring(tools, costs, reward)
    attempt: PathAttempt = yield PendingCall(partial(finder.start, request), asks=True)
    # values[n] is what the path's step n takes, kept so that another path can branch off there.
    values = [value]
    ids: list[str] = []
    errors: dict[str, Exception] = {}
    while True:
        ids.append(attempt.id)
        del values[len(attempt.taken) + 1 :]
        try:
            while (name := attempt.upcoming) is not None:
                # A tool that is not listed is free. Were its cost unknown, the other paths' would stand in.
                price = None if costs is None else costs.get(name, 0.0)
                with attempt.begin(name) as step:
                    step.cost = None if callable(price) else price
                    values.append((yield PendingCall(partial(tools[name], values[-1]))))
                if callable(price):
                    charge(step, price, values[-1], finder.core.warnings)
        except BaseException as error:
            finder.core.report(attempt.outcome(error))
            if not (isinstance(error, Exception) and is_failure(error)):
                raise
            errors[attempt.taken[-1]] = failure = error
        else:
            yield from report_success(finder, attempt, reward, values[-1])
            return Result(values[-1], attempt.path, tuple(ids), errors)
        try:
            attempt = yield PendingCall(partial(finder.next_attempt, attempt, len(ids)), asks=True)
            continue
        except TroddenError as cause:
            failure.add_note(giving_up(attempt, cause))
        raise failure


def check_scoring(tools: Tools, costs: Costs | None, reward: object) -> None:
    if unknown := sorted(set(costs or ()).difference(tools)):
        raise ValueError(f"No tool is given for {unknown}, which `costs` names.")
    if not (reward is None or callable(reward)):
        raise TypeError("reward should be a function that takes the result and gives a number from 0 to 1")


def charge(step: Step, price: Callable[[Any], float | None], result: Any, warnings: Warnings) -> None:
    try:
        step.cost = price(result)
    except Exception as error:
        warnings.warn("Trodden left out the cost of %r, whose function raised %s", step.name, describe(error))


def report_success(
    finder: PathFinder, attempt: PathAttempt, reward: Reward | None, result: Any
) -> Script[None]:
    """The path has worked, whatever becomes of judging it."""
    outcome = attempt.outcome()
    try:
        if reward is not None:
            outcome["reward"] = yield PendingCall(partial(reward, result))
    except Exception as error:
        if not is_failure(error):
            raise
        finder.core.warnings.warn("Trodden left out a reward, whose function raised %s", describe(error))
    finally:
        finder.core.report(outcome)
