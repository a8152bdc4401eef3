"""The Makefile, and the versions that it installs."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import require

ROOT = Path(__file__).parents[2]


@pytest.fixture
def make(tmp_path):
    require(shutil.which("make"), "make")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    # An outer make hands its own flags on in the environment.
    environment = {"PATH": os.environ["PATH"]}
    return lambda *arguments: subprocess.run(
        ["make", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("handicap", "message"),
    [
        ("sys.version_info = (3, 10, 0)", "needs Python 3.11 or newer"),
        ("sys.modules['ensurepip'] = None", "apt-get install python3-venv"),
        (None, "was not found"),
    ],
)
def test_an_unfit_python_is_refused_with_the_mend(make, tmp_path, handicap, message):
    python = tmp_path / "python"
    if handicap:
        (tmp_path / "sitecustomize.py").write_text(f"import sys; {handicap}")
        python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
        python.chmod(0o755)
    result = make("demo", f"PYTHON={python}")
    assert result.returncode != 0
    assert message in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_setup_installs_what_is_needed_and_only_when_its_inputs_change(make, tmp_path):
    def plan(target):
        return make("--dry-run", target).stdout

    assert "constraints.txt -e .\n" in plan("demo")
    assert "[dev]" not in plan("demo")
    (tmp_path / ".venv").mkdir()
    for stamp in (".made", ".runtime", ".dev"):
        (tmp_path / ".venv" / stamp).touch()
    assert " install " not in plan("demo") + plan("test")

    later = (tmp_path / ".venv" / ".dev").stat().st_mtime + 10
    (tmp_path / "client").mkdir()
    (tmp_path / "client" / "pyproject.toml").touch()
    os.utime(tmp_path / "client" / "pyproject.toml", (later, later))
    assert "-e '.[dev]' -e client" in plan("test")
    assert " install " not in plan("demo")
    os.utime(tmp_path / "constraints.txt", (later, later))
    assert " install " in plan("demo")


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_every_dependency_has_one_pin_that_meets_it(python):
    def applying(lines):
        versions = {"python_version": python, "python_full_version": f"{python}.0"}
        parsed = map(Requirement, lines)
        return [each for each in parsed if each.marker is None or each.marker.evaluate(versions)]

    text = (ROOT / "constraints.txt").read_text()
    assert "://" not in text
    pins = applying(line for line in text.splitlines() if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in project["optional-dependencies"].values() for line in extra]
    for wanted in applying([*project["dependencies"], *extras]):
        name = canonicalize_name(wanted.name)
        versions = [exact.version for pin in pins if pin.name == name for exact in pin.specifier]
        meets = [version in wanted.specifier for version in versions]
        assert meets == [True] or name.startswith("trodden"), f"{wanted} is not pinned. Run `make pin`."
