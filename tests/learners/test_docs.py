"""docs/learners.md stays in step with the code."""

import json
from pathlib import Path

from trodden_learners.registry import LEARNERS

PAGE = (Path(__file__).parents[2] / "docs" / "learners.md").read_text(encoding="utf-8")


def rows_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line for line in section.splitlines() if line.startswith("| `")]


def allowed(schema):
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "maximum" not in schema:
        return "a list of keys" if "anyOf" in schema else f"a {schema['type']}"
    low = f"{schema['minimum']:,}" if "minimum" in schema else f"above {schema['exclusiveMinimum']:,},"
    return f"{low} to {int(schema['maximum']):,}"


def parameter_rows():
    """A parameter that several learners share alike gets one row."""
    users = {}
    for name, learner in LEARNERS.items():
        for param, schema in learner.params_type.model_json_schema()["properties"].items():
            cells = (
                f"`{param}` | `{json.dumps(schema['default'])}` | {allowed(schema)} | {schema['description']}"
            )
            users.setdefault(cells, []).append(f"`{name}`")
    return [f"| {', '.join(names)} | {cells} |" for cells, names in users.items()]


def test_every_learner_is_described():
    assert [row.split("`")[1] for row in rows_under("What each does")] == list(LEARNERS)


def test_the_parameters_are_those_of_the_code():
    assert rows_under("Parameters") == parameter_rows(), "The rows should be:\n" + "\n".join(parameter_rows())
