"""Due dates as five kinds of sender write them. Each is made from a known date, so answers can be marked."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from random import Random
from typing import NamedTuple

GERMAN_MONTHS = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
TERMS_DAYS = (7, 14, 30, 45, 60)
# These name no date, so no parser can be right.
UNDATED, UNDATED_SHARE = ("upon receipt", "n/a", "see contract", ""), 0.04

Spelling = str | Callable[[datetime], str]


class Invoice(NamedTuple):
    sender: str
    received: date
    text: str
    due: date | None


def _with_ordinal(due: datetime) -> str:
    ending = "th" if 11 <= due.day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(due.day % 10, "th")
    return f"{due.day}{ending} {due:%B %Y}"


# For each sender: its share of the invoices, and its spellings with their weights.
SENDERS: dict[str, tuple[int, dict[Spelling, int]]] = {
    "api": (30, {"%Y-%m-%d": 4, "%Y-%m-%dT%H:%M:%SZ": 4, lambda due: str(int(due.timestamp())): 2}),
    "mail": (15, {"%a, %d %b %Y %H:%M:%S +0000": 7, "%d %b %Y %H:%M GMT": 2, "%a %b %d %H:%M:%S %Y": 1}),
    "us": (25, {"%m/%d/%Y": 5, "%m/%d/%y": 2, "%B %d, %Y": 2, "Due by %b %d, %Y": 1}),
    "uk": (18, {"%d/%m/%Y": 5, "%d-%m-%y": 2, _with_ordinal: 2, "payable by %d/%m/%Y": 1}),
    "de": (
        12,
        {
            "%d.%m.%Y": 6,
            "%d.%m.%y": 2,
            "%Y-%m-%d": 1,
            lambda due: f"{due.day}. {GERMAN_MONTHS.split()[due.month - 1]} {due.year}": 1,
        },
    ),
}


def invoices(count: int, seed: int) -> list[Invoice]:
    random = Random(seed)
    return [_invoice(random) for _ in range(count)]


def _invoice(random: Random) -> Invoice:
    (sender,) = random.choices(list(SENDERS), [share for share, _ in SENDERS.values()])
    received = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=random.randrange(365 * 24 * 60))
    if random.random() < UNDATED_SHARE:
        return Invoice(sender, received.date(), random.choice(UNDATED), None)
    due, spellings = received + timedelta(random.choice(TERMS_DAYS)), SENDERS[sender][1]
    (spelling,) = random.choices(list(spellings), list(spellings.values()))
    text = due.strftime(spelling) if isinstance(spelling, str) else spelling(due)
    return Invoice(sender, received.date(), text, due.date())
