"""Running a path of tools, each on what the one before returned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from trodden_client._attempt import Attempt
from trodden_client._driving import Call, Script
from trodden_client._errors import TroddenError, is_failure
from trodden_client._question import Question
from trodden_client._routing import Router, giving_up

Tools = Mapping[str, Callable[[Any], Any]]


@dataclass(frozen=True)
class Result:
    # What the last tool returned.
    value: Any
    # The path that worked.
    path: tuple[str, ...]
    # Of the outcomes, one for each attempt.
    ids: tuple[str, ...]
    # What each step that was gone round raised.
    errors: Mapping[str, Exception]


def follow(router: Router, question: Question, tools: Tools, value: Any) -> Script[Result]:
    router.check(question)
    attempt: Attempt = yield Call(partial(router.start, question), asks=True)
    # values[n] is what the path's step n takes, kept so that another path can branch off there.
    values = [value]
    ids: list[str] = []
    errors: dict[str, Exception] = {}
    while True:
        ids.append(attempt.id)
        del values[len(attempt.taken) + 1 :]
        try:
            while (name := attempt.upcoming) is not None:
                with attempt.begin(name):
                    values.append((yield Call(partial(tools[name], values[-1]))))
        except BaseException as error:
            router.core.report(attempt.outcome(error))
            if not (isinstance(error, Exception) and is_failure(error)):
                raise
            errors[attempt.taken[-1]] = failure = error
        else:
            router.core.report(attempt.outcome())
            return Result(values[-1], attempt.path, tuple(ids), errors)
        try:
            attempt = yield Call(partial(router.go_round, attempt, len(ids)), asks=True)
            continue
        except TroddenError as cause:
            failure.add_note(giving_up(attempt, cause))
        raise failure
