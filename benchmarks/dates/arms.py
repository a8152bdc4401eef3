"""The ways to read a stream of invoices. All have the same parsers, check and number of attempts."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from itertools import permutations
from typing import NamedTuple

from dateutil.parser import parse
from trodden_client import Trodden

from benchmarks.dates.invoices import Invoice

ATTEMPTS = 3
PLAUSIBLE_DAYS = 90
PARSERS: dict[str, Callable[[str], datetime]] = {
    "iso": datetime.fromisoformat,
    "email": parsedate_to_datetime,
    "unix-time": lambda text: datetime.fromtimestamp(int(text), UTC),
    "m/d/y": lambda text: datetime.strptime(text, "%m/%d/%Y"),
    "d/m/y": lambda text: datetime.strptime(text, "%d/%m/%Y"),
    # A part that dateutil does not find would otherwise be today's.
    "dateutil": partial(parse, fuzzy=True, default=datetime(2025, 1, 1)),
    "dateutil-day-first": partial(parse, fuzzy=True, dayfirst=True, default=datetime(2025, 1, 1)),
}
# The strict standard, then the lenient parser both ways round.
SENSIBLE_ORDER = ("iso", "dateutil", "dateutil-day-first")
REFUSALS = (ValueError, OverflowError)


class Reading(NamedTuple):
    right: bool
    # Of parsers.
    calls: int


def check(invoice: Invoice, parsed: datetime) -> date:
    """All that a program can know. A wrong date may pass, and is then marked wrong."""
    if not 0 <= (parsed.date() - invoice.received).days <= PLAUSIBLE_DAYS:
        raise ValueError("the date is not plausible")
    return parsed.date()


@cache
def _answer(invoice: Invoice, parser: str) -> date | None:
    with suppress(*REFUSALS):
        return check(invoice, PARSERS[parser](invoice.text))
    return None


def in_order(stream: Sequence[Invoice], order: Sequence[str]) -> list[Reading]:
    def read(invoice: Invoice) -> Reading:
        for calls, parser in enumerate(order, 1):
            if (answer := _answer(invoice, parser)) is not None:
                return Reading(answer == invoice.due, calls)
        return Reading(False, len(order))

    return list(map(read, stream))


def in_best_order(stream: Sequence[Invoice]) -> list[Reading]:
    """Chosen in hindsight, with the right answers: the most right, and then the fewest calls."""
    return max(
        (in_order(stream, order) for order in permutations(PARSERS, ATTEMPTS)),
        key=lambda readings: (sum(each.right for each in readings), -sum(each.calls for each in readings)),
    )


def by_following(
    stream: Sequence[Invoice], trodden: Trodden, tell_sender: bool = False, check_apart: bool = False
) -> list[Reading]:
    """On a new task with default settings, so that all its learning is paid for."""
    task = f"dates-{uuid.uuid4().hex}"
    paths = [[parser, "check"] if check_apart else [parser] for parser in PARSERS]

    def read(invoice: Invoice) -> Reading:
        called = []

        def call(parser: str, text: str) -> date:
            called.append(parser)
            parsed = PARSERS[parser](text)
            return parsed if check_apart else check(invoice, parsed)

        tools = {parser: partial(call, parser) for parser in PARSERS} | {"check": partial(check, invoice)}
        context = {"sender": invoice.sender} if tell_sender else None
        right = False
        with suppress(*REFUSALS):
            result = trodden.follow(
                task, tools, invoice.text, candidates=paths, context=context, attempts=ATTEMPTS
            )
            right = result.value == invoice.due
        if not trodden.flush(60) or trodden.dropped:
            raise RuntimeError("The server did not take every outcome.")
        return Reading(right, len(called))

    return list(map(read, stream))
