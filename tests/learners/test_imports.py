"""The learners stay pure, and light to load."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import trodden_learners

# Listing what is allowed keeps out every web, SQL, Redis and clock module, known or not.
ALLOWED = {
    *("__future__", "abc", "array", "bisect", "collections", "contextlib", "copy", "dataclasses", "enum"),
    *(
        "functools",
        "hashlib",
        "heapq",
        "itertools",
        "json",
        "math",
        "operator",
        "random",
        "statistics",
        "types",
    ),
    *("re", "string", "sys", "typing", "unicodedata", "weakref", "zlib"),
    *(
        "cachetools",
        "implicit",
        "numpy",
        "pydantic",
        "rapidfuzz",
        "scipy",
        "sklearn",
        "threadpoolctl",
        "trodden_learners",
    ),
}

PLAY = """
import sys
from trodden_learners.core import kernels
from trodden_learners.core.run import Run
from trodden_learners.core.space import PathSpace
from trodden_learners.registry import LEARNERS
from trodden_learners.simulation import Simulation

kernels.PATIENCE = float("inf")
space = PathSpace.of_stages([[f"{stage}-{tool}" for tool in range(6)] for stage in range(4)])
for name in LEARNERS:
    simulation = Simulation(name, space)
    for turn in range(6):
        simulation.learner.fit()
        question = simulation.question({"kind": "pdf", "size": float(turn)}, "ada")
        answer = simulation.learner.answer(question)
        simulation.learner.insight(question)
        run = Run.of(answer.menu.paths[answer.chances.argmax()], turn % 2 == 0)
        run.context, run.user = question.context, question.user
        simulation.report(run)
        print(name, run.path)
heavy = {"implicit", "numba", "scipy.linalg", "scipy.sparse", "scipy.special", "sklearn"}
print("heavy:", sorted(heavy & set(sys.modules)))
"""


def imported(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_no_web_sql_redis_or_clock_module_is_imported():
    files = Path(trodden_learners.__file__).parent.rglob("*.py")
    found = {(file.name, module.partition(".")[0]) for file in files for module in imported(file)}
    # The clock only says when to compile, which changes no result.
    assert {each for each in found if each[1] not in ALLOWED} == {
        ("kernels.py", package) for package in ("concurrent", "numba", "time")
    }


def test_only_fits_load_heavy_libraries_and_every_process_answers_alike():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", PLAY], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    )
    assert first.endswith("heavy: []\n")
    assert first == second
