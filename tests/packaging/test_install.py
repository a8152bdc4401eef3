"""Trodden, installed as a user installs it, far from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.conftest import require

ROOT = Path(__file__).parents[2]
SOURCE_ROOTS = ("app", "learners", "migrations")
# With the build backend at hand, nothing is downloaded.
HAS_BACKEND = find_spec("hatchling") is not None


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(folder):
    found = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder) for file in found if not file.name.startswith(".")}


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree, so that uncommitted changes are tested too."""
    copy = tmp_path / "source"
    for name in SOURCE_ROOTS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name not in (".git", ".env"):
            shutil.copy(file, copy)
    return copy


def built_wheel(source):
    """By way of the source distribution, which is thereby tested too."""
    run(sys.executable, "-m", "build", *(["--no-isolation"] if HAS_BACKEND else []), cwd=source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    require(shutil.which("git"), "Git")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


def borrowing_venv(folder):
    """A new environment that sees this one's dependencies, but nothing of Trodden. Returns its site."""
    venv.create(folder, symlinks=True, with_pip=find_spec("pip") is None)
    borrowed = folder / "borrowed"
    borrowed.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "trodden" not in entry.name:
            (borrowed / entry.name).symlink_to(entry)
    site = next(folder.glob("lib/python*/site-packages"))
    (site / "borrowed.pth").write_text(f"{borrowed}\n")
    return site


@pytest.mark.parametrize("package", [built_wheel, git_url])
def test_an_installed_copy_is_whole_and_serves(package, source, tmp_path, serve, sqlite_url, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    site, scripts = borrowing_venv(tmp_path / "venv"), tmp_path / "venv" / "bin"
    python = scripts / "python"

    def importable():
        names = ("trodden", "trodden_learners", "trodden_migrations", *SOURCE_ROOTS)
        code = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
        return run(python, "-c", code, cwd=tmp_path).split()

    assert importable() == []
    before = set(site.iterdir())
    flags = ["--no-deps", "--no-compile", *(["--no-build-isolation"] if HAS_BACKEND else [])]
    run(python, "-m", "pip", "install", *flags, package(source), cwd=tmp_path)
    written = {file for name in SOURCE_ROOTS for file in files_in(source / name)}
    shutil.rmtree(source)

    assert importable() == ["trodden", "trodden_learners", "trodden_migrations"]
    added = [entry for entry in set(site.iterdir()) - before if entry.suffix != ".dist-info"]
    assert sorted(entry.name for entry in added) == importable()
    assert {entry.name / file for entry in added for file in files_in(entry)} == written

    http = serve(sqlite_url, command=[scripts / "trodden"]).http
    outcome = {"task": "installed", "path": ["fetch", "parse"], "success": True}
    assert http.post("/v1/outcomes", json=outcome).json()["accepted"] == 1
    assert http.get("/v1/recommend?task=installed").json()["path"] == ["fetch", "parse"]
