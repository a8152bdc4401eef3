"""Times as people and spreadsheets spell them."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from trodden.imports.options import DateOrder, Options
from trodden.imports.rows import Unreadable

_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {name[:n]: at for at, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_CLOCK = re.compile(
    r"(?:,? at |,? |t|:)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?(?: utc| \(.*\))?$"
)
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T])\d\d?\.\d\d(?:\.\d\d)?(?!\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d])")
_DAY_MONTH = re.compile(
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]+)\.?,?[-/ ]?(?P<year>\d{4}|\d\d)"
)
_MONTH_DAY = re.compile(r"(?P<month>[a-z]+)\.?[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ](?P<year>\d{4}|\d\d)")
_NUMBER = re.compile(r"(\d{5}|\d{9,19})(?:[.,](\d+))?")
_SPREADSHEET_ZERO = datetime(1899, 12, 30)
_UNREADABLE = "is not a time. Write it like 2026-03-01 12:00:00, with an offset such as +01:00 for a zone"


class Dates:
    def __init__(self, options: Options, column: Callable[[], Iterable[str]]) -> None:
        """`column` gives all the file's times, and is called only if one can be read in two ways."""
        self._order, self._column = options.date_order, column
        try:
            self._zone: tzinfo = ZoneInfo(options.timezone) if options.timezone else UTC
        except (KeyError, ValueError, OSError):
            raise Unreadable(
                f"--timezone {options.timezone!r} is unknown. Give one like Europe/Paris."
            ) from None

    def read(self, text: str) -> str:
        """As ISO 8601, with its offset."""
        try:
            moment = _counted(text) if _NUMBER.fullmatch(text) else self._spelt(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).isoformat()
        except (ValueError, KeyError, OverflowError, OSError):
            raise ValueError(_UNREADABLE) from None

    def _spelt(self, original: str) -> datetime:
        # Before ISO 8601 is tried, which takes 09.30 for nine o'clock and a fraction.
        text = _DOTTED_CLOCK.sub(lambda clock: clock[0].replace(".", ":"), original)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            text = _plain(text)
        if not (clock := _CLOCK.search(text)):
            return datetime(*self._day(text, original))
        hour, minute, second, fraction, half, utc, sign, hours, minutes = clock.groups("")
        if half and not 1 <= int(hour) <= 12:
            raise ValueError
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        return datetime(
            *self._day(text[: clock.start()], original),
            int(hour) % 12 + 12 * (half == "p") if half else int(hour),
            int(minute),
            int(second or 0),
            int(fraction[:6].ljust(6, "0")),
            timezone(-offset if sign == "-" else offset) if utc or sign else None,
        )

    def _day(self, text: str, original: str) -> tuple[int, int, int]:
        if found := _YEAR_FIRST.fullmatch(text):
            return int(found[1]), int(found[2]), int(found[3])
        if found := _DAY_MONTH.fullmatch(text) or _MONTH_DAY.fullmatch(text):
            return _year(found["year"]), _MONTH_OF[found["month"]], int(found["day"])
        if not (found := _YEAR_LAST.fullmatch(text)):
            raise ValueError
        first, second = int(found[1]), int(found[3])
        if first != second and self._order is None:
            self._order = self._find_order(original, dotted=found[2] == ".")
        return _year(found[4]), *((second, first) if self._order == "day-first" else (first, second))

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
