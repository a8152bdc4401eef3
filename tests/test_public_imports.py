"""What the release exported stays where it was."""

import re
from importlib import import_module
from pathlib import Path

from trodden_learners.registry import LEARNERS

MANUAL = Path(__file__).parents[1] / "docs" / "architecture.md"


def test_the_listed_imports_work():
    rows = re.findall(
        r"^\| `([\w.]+)` \| (`.*) \|$", MANUAL.read_text("utf-8").partition("## Public imports")[2], re.M
    )
    assert len(rows) >= 11
    for module, names in rows:
        for name in re.findall(r"\w+", names):
            assert hasattr(import_module(module), name), (module, name)


def test_each_learner_is_in_the_module_of_its_name():
    for name, learner in LEARNERS.items():
        package = "" if name == "auto" else "hybrids." if "+" in name else "algorithms."
        module = import_module(f"trodden_learners.{package}{name.replace('+', '_')}")
        assert getattr(module, learner.__name__) is learner
