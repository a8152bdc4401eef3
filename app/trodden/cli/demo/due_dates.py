"""Reading a reminder's due date. The right path depends on the sender's country, so on context."""

import re
from datetime import date, datetime, timedelta
from random import Random

from trodden.cli.demo.workload import Context, Job, Tool, Workload, pick

FORMATS = {"US": "%m/%d/%Y", "GB": "%d/%m/%Y", "JP": "%Y/%m/%d"}
DATE = r"(\d+/\d+/\d+)"


def new_reminder(random: Random) -> Job:
    country = pick(random, {"US": 45, "GB": 35, "JP": 20})
    due = date(2025, 1, 1) + timedelta(random.randrange(365))
    label = pick(random, {"Due:": 60, "Payment due by": 36, "Please pay before": 4})
    lines = [f"{label} {due:{FORMATS[country]}}", f"Issued {due - timedelta(30):{FORMATS[country]}}"]
    random.shuffle(lines)
    return Job("\n".join(lines).encode(), {"country": country}, due)


def _finder(pattern: str) -> Tool:
    def find(content: bytes, _: Context) -> str:
        if (found := re.search(pattern, content.decode(), re.IGNORECASE)) is None:
            raise ValueError("no date was found")
        return found[1]

    return find


def _parser(layout: str) -> Tool:
    return lambda text, _: datetime.strptime(text, layout).date()


_FINDERS = {"first-date": _finder(DATE), "date-after-due": _finder(rf"due\D*{DATE}")}
_PARSERS = {
    "month-first": _parser("%m/%d/%Y"),
    "day-first": _parser("%d/%m/%Y"),
    "year-first": _parser("%Y/%m/%d"),
}
# As a program written for one country would do it. The demo is short, so its share is large.
_BASELINE = {"paths": [["date-after-due", "month-first"]], "share": 0.4}
DUE_DATES = Workload(
    "find-due-date", new_reminder, _FINDERS | _PARSERS, [list(_FINDERS), list(_PARSERS)], _BASELINE
)
