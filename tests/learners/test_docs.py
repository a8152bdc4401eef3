"""docs/learners.md stays in step with the code."""

from pathlib import Path

from trodden_learners.registry import LEARNERS

PAGE = (Path(__file__).parents[2] / "docs" / "learners.md").read_text(encoding="utf-8")


def test_every_learner_is_described():
    section = PAGE.partition("\n## What each does\n")[2].partition("\n## ")[0]
    assert [line.split("`")[1] for line in section.splitlines() if line.startswith("| `")] == list(LEARNERS)


def test_every_parameter_explains_itself():
    """The page leaves them to GET /v1/learners."""
    for learner in LEARNERS.values():
        for name, schema in learner.params_type.model_json_schema()["properties"].items():
            assert {"default", "description"} <= schema.keys(), (learner.name, name)
