"""Compiling changes how fast a learner is, and nothing else."""

import subprocess
import sys
from pathlib import Path

PLAY = """
import gc, hashlib, math, pickle, sys
from tests.learners.test_auto_state import SPACE, figures, varied_runs
from trodden_learners.core import kernels
from trodden_learners.simulation import Simulation
from trodden_learners.warm_up import warm_up

kernels.PATIENCE = math.inf
if sys.argv[1] == "compiled":
    warm_up()
simulation, digest = Simulation("auto", SPACE), hashlib.sha256()
for turn, run in enumerate(varied_runs(400)):
    simulation.report(run)
    digest.update(figures(simulation).tobytes())
    if turn == 200:
        simulation.learner.load(simulation.learner.dump())
digest.update(pickle.dumps(simulation.learner.dump()))
forms = [len(each.signatures) for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"
         and each.__module__.startswith("trodden_learners") and "<locals>" not in each.py_func.__qualname__]
print(digest.hexdigest(), *forms)
"""

NOWHERE_TO_WRITE = """
from trodden_learners.core import kernels

kernels.PATIENCE = 0
half = kernels.kernel(lambda number: number / 2)
assert half(3.0) == 1.5
kernels.wait_until_compiled()
kernels.time = None
assert half(5.0) == 2.5
"""

ROOT = Path(__file__).parents[2]


def output(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, cwd=ROOT, stderr=subprocess.STDOUT, text=True)


def test_plain_and_compiled_kernels_give_the_same_bits_and_the_warm_up_compiles_them_all():
    plain, (compiled, *forms) = output(PLAY, "plain").split(), output(PLAY, "compiled").split()
    assert plain == [compiled]
    written = sum(file.read_text().count("\n@kernel\n") for file in (ROOT / "learners").rglob("*.py"))
    assert forms == ["1"] * written


def test_a_kernel_that_cannot_be_cached_is_compiled_all_the_same():
    """Its source is in no file. The plain form would need the clock that has been taken away."""
    assert output(NOWHERE_TO_WRITE) == ""
