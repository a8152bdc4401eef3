"""What the person importing can say of a file, and what is told back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from trodden.config import Price

FileFormat = Literal["jsonl", "json", "csv", "tsv", "xes"]
DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]
# What a file's outcomes are made from.
Origin = Literal["runs", "events", "spans"]


@dataclass
class Options:
    task: str | None = None
    format: FileFormat | None = None
    encoding: str | None = None
    # Each is FIELD=HEADER.
    columns: Sequence[str] = ()
    context: Sequence[str] = ()
    path_separator: str | None = None
    # Each is WORD=MEANING.
    statuses: Sequence[str] = ()
    time_format: str | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None
    decimal: DecimalMark | None = None
    success_if_has: Sequence[str] = ()
    success_if_ends: Sequence[str] = ()
    success_if_lacks: Sequence[str] = ()
    prices: "Mapping[str, Price]" = field(default_factory=dict)

    @property
    def judges_cases(self) -> bool:
        return bool(self.success_if_has or self.success_if_ends or self.success_if_lacks)

    @property
    def describes_a_table(self) -> bool:
        return bool(self.columns or self.context or self.statuses or self.time_format or self.judges_cases)


@dataclass
class FileReport:
    """Filled in as the file is read."""

    kind: str = ""
    source: Origin = "runs"
    # The header that each field was taken from.
    columns: dict[str, str] = field(default_factory=dict)
    # What was assumed or left out.
    notes: list[str] = field(default_factory=list)
