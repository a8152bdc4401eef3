"""Numbers as people and spreadsheets spell them."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from trodden.imports.options import DecimalMark, Options
from trodden.imports.rows import Unreadable
from trodden_learners.core.memo import cached_property

_DRESSING = re.compile(r"^(?:us\$|usd|eur|gbp|[$€£¥])|(?:usd|eur|gbp|[$€£¥%])$|(?<=\d)['\u2019](?=\d{3})")
_SPACES = re.compile(r"(?<!\d) | (?!\d)| (?=\d{3}(?!\d))")
# Babel's strict parsing does this too, but makes a file of grouped numbers several times slower to read.
_FORMS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3})(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"),
    "comma": re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?"),
}
_ONLY_ONE_WAY = re.compile(r"\d+|0\.\d+|\d+\.\d\d?")
# Codes such as 007 and 1e5, and ids too long to be exact, stay text in a context.
_QUANTITY = re.compile(
    r"[-\u2212]?(?:0|[1-9]\d{0,14})(?:[\xa0\u202f]\d{3})*(?:[.,]\d+)*(?:(?<=[.,]\d)\d*[eE][-+]?\d+|[eE][-+]\d+)?"
)


def _bare(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).lower().replace("\u2212", "-")
    return _DRESSING.sub("", _SPACES.sub("", plain))


def _marks_that_fit(bare: str) -> list[DecimalMark]:
    return [mark for mark, form in _FORMS.items() if form.fullmatch(bare)]


class Numbers:
    def __init__(self, options: Options, delimiter: str, cells: Callable[[], Iterable[str]]) -> None:
        """`cells` gives all the file's numbers, and is called only if one can be read in two ways."""
        self._given, self._delimiter, self._cells = options.decimal, delimiter, cells

    def read(self, text: str) -> float:
        if self._given != "comma" and _ONLY_ONE_WAY.fullmatch(text):
            return float(text)
        bare = _bare(text)
        fitting = _marks_that_fit(bare)
        if not fitting:
            raise ValueError("is not a number")
        if self._given and self._given not in fitting:
            raise ValueError(f"is not a number with a decimal {self._given}")
        mark = self._given or (
            self._settle(text) if len(fitting) == 2 and re.search("[.,]", bare) else fitting[0]
        )
        plain = bare.replace(",", "") if mark == "point" else bare.replace(".", "").replace(",", ".")
        return round(float(plain) / 100, 15) if text.endswith("%") else float(plain)

    def read_if_number(self, text: str) -> float | str:
        """For a column that may hold anything."""
        if not _QUANTITY.fullmatch(text) or not (fitting := _marks_that_fit(_bare(text))):
            return text
        if self._given and self._given not in fitting:
            return text
        # Between commas, "1,2" is a list and "1.200.300" a version, unless the file writes its numbers so.
        if fitting == ["comma"] and not self._given and self._delimiter != ";" and self._shown != {"comma"}:
            return text
        number = self.read(text)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    @cached_property
    def _shown(self) -> set[DecimalMark]:
        shown = set()
        for text in self._cells():
            if not text.isdigit() and len(fitting := _marks_that_fit(_bare(text))) == 1:
                shown.add(fitting[0])
        return shown

    def _settle(self, doubtful: str) -> DecimalMark:
        if len(self._shown) == 1:
            return next(iter(self._shown))
        # Semicolons are a sign of a country where a point may set off thousands.
        if not self._shown and "," not in doubtful and self._delimiter != ";":
            return "point"
        raise Unreadable(
            f"the mark in {doubtful!r} may set off decimals or thousands, and the other numbers do not "
            "settle it. Give --decimal point or --decimal comma."
        )
