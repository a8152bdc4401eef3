"""Times as people and spreadsheets spell them."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from dateutil.parser import parse, parser, parserinfo

from trodden.imports.options import DateOrder, Options
from trodden.imports.rows import Unreadable

# dateutil fills in what is missing, swaps what does not fit, ignores EST and takes GMT+1 for -01:00.
# So it is given only these shapes, and a date of three numbers is not left to it.
_CLOCK = re.compile(
    r"(?:,? at |,? |t|:)(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)?)"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<hours>[+-]\d\d?):?(?P<minutes>\d\d)?)?(?: utc| \(.*\))?$"
)
_DOTTED_CLOCK = re.compile(
    r"(?:(?<=\d[ T])|(?<=[-/.]\d{4}:)|(?<=\d{4}-\d\d-\d\d:))\d\d?\.\d\d(?:\.\d\d)?(?!\d)"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d])")
_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = re.compile(rf"({_DAY}[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY}(?!\d)),?[-/ ]?((?:19|20)?\d\d)")
_NUMBER = re.compile(r"(\d{5}|\d{9,19})(?:[.,](\d+))?")
_SPREADSHEET_ZERO = datetime(1899, 12, 30)
_UNREADABLE = "is not a time. Write it like 2026-03-01 12:00:00+01:00, or describe it with --time-format"


class _Words(parserinfo):
    MONTHS = [(names[0], names[-1][:4], names[-1]) for names in parserinfo.MONTHS]  # noqa: RUF012


_parse_day = lru_cache(4096)(parser(_Words()).parse)


class Dates:
    def __init__(self, options: Options, column: Callable[[], Iterable[str]]) -> None:
        """`column` gives all the file's times, and is called only if one can be read in two ways."""
        self._order, self._column = options.date_order, column
        self._format = options.time_format
        if self._format is not None and not re.search("%[YyGcx]", self._format):
            raise Unreadable("--time-format needs a year, in strptime's codes, as in '%d-%m-%Y:%H.%M'.")
        try:
            self._zone: tzinfo = ZoneInfo(options.timezone) if options.timezone else UTC
        except (KeyError, ValueError, OSError):
            raise Unreadable(
                f"--timezone {options.timezone!r} is unknown. Give one like Europe/Paris."
            ) from None

    def read(self, text: str) -> str:
        """As ISO 8601, with its offset."""
        try:
            if self._format:
                moment = datetime.strptime(text, self._format)
            else:
                moment = _counted(text) if _NUMBER.fullmatch(text) else self._spelt(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).isoformat()
        except (ValueError, OverflowError, OSError, re.error):
            raise ValueError(
                f"is not a time like {self._format!r}" if self._format else _UNREADABLE
            ) from None

    def _spelt(self, original: str) -> datetime:
        # Before ISO 8601 is tried, which takes 09.30 for nine o'clock and a fraction.
        text = _DOTTED_CLOCK.sub(lambda clock: clock[0].replace(".", ":"), original)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            text = _plain(text)
        if not (clock := _CLOCK.search(text)):
            return self._day(text, original)
        day, time = self._day(text[: clock.start()], original), clock["time"].replace(",", ".")
        zone = f"{clock['hours']}:{clock['minutes'] or 0}" if clock["hours"] else "Z" if clock["utc"] else ""
        # The commonest clock is ISO's, and dateutil would double the time that its row takes.
        if not zone and time.replace(":", "").isdigit():
            return datetime.fromisoformat(f"{day.date()} {time if time[2] == ':' else '0' + time}")
        return parse(f"{time} {zone}", default=day)

    def _day(self, text: str, original: str) -> datetime:
        if found := _YEAR_FIRST.fullmatch(text):
            return datetime(int(found[1]), int(found[2]), int(found[3]))
        if found := _NAMED_MONTH.fullmatch(text):
            return _parse_day(f"{re.sub('[-/.]', ' ', found[1])} {_year(found[2])}")
        if not (found := _YEAR_LAST.fullmatch(text)):
            raise ValueError
        first, second = int(found[1]), int(found[3])
        if first != second and self._order is None:
            self._order = self._find_order(original, dotted=found[2] == ".")
        month, day = (second, first) if self._order == "day-first" else (first, second)
        return datetime(_year(found[4]), month, day)

    def _find_order(self, doubtful: str, dotted: bool) -> DateOrder:
        shown: dict[DateOrder, str] = {}
        for text in self._column():
            if found := _YEAR_LAST.match(_plain(text)):
                first, second = int(found[1]), int(found[3])
                if min(first, second) <= 12 < max(first, second) <= 31:
                    shown.setdefault("day-first" if first > 12 else "month-first", text)
        if len(shown) == 1:
            return next(iter(shown))
        # No country puts the month first between dots.
        if dotted and not shown:
            return "day-first"
        cause = (
            f"{shown['day-first']!r} has the day first, but {shown['month-first']!r} the month"
            if shown
            else f"{doubtful!r} may have the day or the month first, and no other date settles it"
        )
        raise Unreadable(f"{cause}. Give --date-order day-first or --date-order month-first.")


def _plain(text: str) -> str:
    return _WEEKDAY.sub("", " ".join(text.lower().split()))


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 70 else 1900)


def _counted(text: str) -> datetime:
    """A spreadsheet's days since 1900, or seconds since 1970 or a thousandth part of them, told by size."""
    whole, _, fraction = text.replace(",", ".").partition(".")
    number = float(f"{whole}.{fraction}0")
    if len(whole) == 5:
        return _SPREADSHEET_ZERO + timedelta(seconds=round(number * 86400))
    if len(whole) == 14:
        return datetime.strptime(whole, "%Y%m%d%H%M%S")
    # As milliseconds, these would all be in 1976.
    if len(whole) == 12 and whole.startswith("20"):
        return datetime.strptime(whole, "%Y%m%d%H%M")
    while number >= 1e10:
        number /= 1000
    if number < 1e8:
        raise ValueError
    return datetime.fromtimestamp(number, UTC)
