"""Invoices as suppliers in four countries export them."""

import csv
import io
from decimal import Decimal
from random import Random
from typing import NamedTuple

from trodden.cli.demo.workload import Job, pick


class Convention(NamedTuple):
    delimiter: str
    thousands: str
    point: str


CONVENTIONS = {
    "US": Convention(",", ",", "."),
    "DE": Convention(";", ".", ","),
    "FR": Convention(";", "\N{NO-BREAK SPACE}", ","),
    "CH": Convention("\t", "'", "."),
}
COUNTRIES = {"US": 30, "DE": 30, "FR": 20, "CH": 20}
# No tool reads Mac Roman rightly, so no path is perfect.
ENCODINGS = {"utf-8": 40, "utf-8-sig": 15, "cp1252": 25, "utf-16": 18, "mac_roman": 2}
ITEMS = [
    "Café filters",
    "Bolts, zinc-plated",
    'Pipe 3/4" brass',
    "Kühlmittel",
    "Crème fraîche",
    "Freight; express",
    "Jalapeño paste",
    "Printer paper",
    "Señal cable, 5 m",
    "Consulting",
]


def written(amount: Decimal, convention: Convention) -> str:
    return f"{amount:,}".translate({ord(","): convention.thousands, ord("."): convention.point})


def new_invoice(random: Random) -> Job:
    country = pick(random, COUNTRIES)
    convention = CONVENTIONS[country]
    decimals = 0 if random.random() < 0.12 else 2
    lines = [
        (item, Decimal(int(10 ** random.uniform(3, 6))).scaleb(-decimals))
        for item in random.sample(ITEMS, random.randint(3, 8))
    ]
    table = io.StringIO()
    writer = csv.writer(table, delimiter=convention.delimiter, lineterminator=random.choice(["\n", "\r\n"]))
    writer.writerows([("item", "amount"), *((item, written(amount, convention)) for item, amount in lines)])
    text = table.getvalue()
    if random.random() < 0.5:
        text = f"# Invoice {random.randint(1000, 9999)}\n\n{text}\n# Page 1 of 1\n"
    return Job(text.encode(pick(random, ENCODINGS)), {"country": country}, lines)
