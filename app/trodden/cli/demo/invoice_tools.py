"""Ways to read an invoice: decode it, perhaps clean it, split it, and parse its amounts."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

from trodden.cli.demo.invoice_files import CONVENTIONS, new_invoice
from trodden.cli.demo.workload import Context, Tool, Workload

Rows = list[list[str]]
Lines = list[tuple[str, Decimal]]


def detect_encoding(content: bytes, _: Context) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252")


def strip_banner(text: str, _: Context) -> str:
    return "\n".join(line for line in text.splitlines() if line and not line.startswith("#"))


def _table(rows: Rows) -> Rows:
    if not rows or rows[0] != ["item", "amount"]:
        raise ValueError("the first row is not the header")
    if any(len(row) != 2 for row in rows):
        raise ValueError("a row does not have two columns")
    return rows[1:]


def split_commas(text: str, _: Context) -> Rows:
    return _table([line.split(",") for line in text.splitlines()])


def _read_csv(text: str, delimiter: str) -> Rows:
    return _table(list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)))


def sniff_csv(text: str, _: Context) -> Rows:
    return _read_csv(text, csv.Sniffer().sniff(text.partition("\n")[0], ",;\t").delimiter)


def _amounts(rows: Rows, normalise: Callable[[str], str]) -> Lines:
    try:
        return [(item, Decimal(normalise(amount))) for item, amount in rows]
    except ArithmeticError:
        raise ValueError("an amount is not a number") from None


class ParserRules:
    """The files that the two best number parsers read, which is what makes them breakable."""

    DEFAULTS: ClassVar[dict[str, object]] = {
        "locale-numbers": {
            country: [convention.thousands, convention.point] for country, convention in CONVENTIONS.items()
        },
        # Drops all but the digits and the last comma or dot, which misreads a round 1,200.
        "guess-numbers": r"[^\d,.]|[,.](?=.*[,.])",
    }

    def __init__(self, folder: Path) -> None:
        self._files = {tool: folder / f"{tool}.json" for tool in self.DEFAULTS}
        for tool, rules in self.DEFAULTS.items():
            self._files[tool].write_text(json.dumps(rules))

    def locale_numbers(self, rows: Rows, context: Context) -> Lines:
        thousands, point = json.loads(self._files["locale-numbers"].read_text())[context["country"]]
        return _amounts(rows, lambda amount: amount.replace(thousands, "").replace(point, "."))

    def guess_numbers(self, rows: Rows, _: Context) -> Lines:
        noise = json.loads(self._files["guess-numbers"].read_text())
        return _amounts(rows, lambda amount: re.sub(noise, "", amount).replace(",", "."))

    def truncate(self, tool: str) -> None:
        """As a deployment that ran out of disk would."""
        rules = self._files[tool].read_bytes()
        self._files[tool].write_bytes(rules[: len(rules) // 2])


def invoices(rules: ParserRules) -> Workload:
    decoders: dict[str, Tool] = {
        "utf-8": lambda content, _: content.decode("utf-8"),
        "cp1252": lambda content, _: content.decode("cp1252"),
        "utf-16": lambda content, _: content.decode("utf-16"),
        "detect-encoding": detect_encoding,
    }
    splitters: dict[str, Tool] = {
        "split-commas": split_commas,
        "semicolon-csv": lambda text, _: _read_csv(text, ";"),
        "sniff-csv": sniff_csv,
    }
    parsers: dict[str, Tool] = {
        "plain-numbers": lambda rows, _: _amounts(rows, str),
        "us-numbers": lambda rows, _: _amounts(rows, lambda amount: amount.replace(",", "")),
        "guess-numbers": rules.guess_numbers,
        "locale-numbers": rules.locale_numbers,
    }
    return Workload(
        "read-invoices",
        new_invoice,
        {**decoders, "strip-banner": strip_banner, **splitters, **parsers},
        [list(decoders), ["strip-banner", None], list(splitters), list(parsers)],
    )
