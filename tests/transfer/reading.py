"""A file read and checked as `trodden import` does, without a server."""

import io
import json
from typing import NamedTuple

from trodden.imports.files import read_file
from trodden.imports.options import Findings, Options
from trodden.imports.staging import Staging


class Result(NamedTuple):
    outcomes: list
    bad: list
    notes: str


def check(content, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    staging, findings = Staging(io.BytesIO(), options.get("task")), Findings()
    for row in read_file(file, Options(**options), findings):
        staging.add(row)
    outcomes = [json.loads(line) for batch in staging.batches() for _, line in batch]
    return Result(outcomes, [": ".join(row) for row in staging.bad_rows], " ".join(findings.notes))


def read(content, **options):
    result = check(content, **options)
    assert result.bad == []
    return result.outcomes
