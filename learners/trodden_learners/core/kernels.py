"""Loops over arrays, which Numba compiles once they have proved worth it.

Loading Numba takes a second and 100 MB, and compiling takes several seconds more until its cache is written.
So a kernel starts as plain Python, and is compiled on a thread while it goes on answering.

Both forms must give the same bits, or a rebuilt learner would differ. So a kernel adds in loops, takes its
functions from `math`, and leaves to NumPy only what is done element by element. It reads no constant and
calls no kernel of another file, since the cache notices changes to its own file only.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from trodden_learners.core.run import Floats, Ints

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Compiling begins once the process has spent so many seconds in plain kernels.
PATIENCE = 0.5

_compiler = ThreadPoolExecutor(1, "compiler")
_spent = 0.0


def kernel(plain: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Arguments go by position, and should keep their types: new ones are compiled for on the spot."""
    compiled: Callable[..., Result] | None = None
    job: Future[None] | None = None

    def compile_for(arguments: tuple[Any, ...]) -> None:
        nonlocal compiled
        numba = _numba()
        # It keeps the interpreter's lock: a call takes microseconds, and getting the lock back far longer.
        try:
            function = numba.njit(plain, cache=True)
        except RuntimeError:
            # Neither the package's folder nor the user's cache can be written to.
            function = numba.njit(plain)
        function.compile(tuple(map(numba.typeof, arguments)))
        compiled = function

    @wraps(plain)
    def call(*arguments: Any) -> Result:
        global _spent
        nonlocal job
        if compiled is not None:
            return compiled(*arguments)
        if job is None and _spent >= PATIENCE:
            job = _start(compile_for, arguments)
        began = time.thread_time()
        result = plain(*arguments)  # type: ignore[call-arg]
        _spent += time.thread_time() - began
        return result

    return call  # type: ignore[return-value]


def _start(work: Callable[..., None], arguments: tuple[Any, ...]) -> Future[None]:
    job = _compiler.submit(work, arguments)
    # This logs a failure, after which the kernel stays plain.
    job.add_done_callback(Future.result)
    return job


def wait_until_compiled() -> None:
    """For the kernels that have been found worth it so far."""
    _compiler.submit(int).result()


def add_scaled(target: Floats, source: Floats, factor: float) -> None:
    target += source * factor


def add_at(target: Floats, positions: Ints, source: Floats, factor: float) -> None:
    """The positions are distinct."""
    target[positions] += source * factor


def subtract_outer(matrix: Floats, vector: Floats) -> None:
    matrix -= vector[:, None] * vector


@cache
def _numba() -> Any:
    """It learns the helpers above as loops, which compile quickly and need no temporary arrays."""
    import numba

    def scaled(target: Floats, source: Floats, factor: float) -> None:
        for at in range(len(target)):
            target[at] += source[at] * factor

    def scattered(target: Floats, positions: Ints, source: Floats, factor: float) -> None:
        for at in range(len(positions)):
            target[positions[at]] += source[at] * factor

    def outer(matrix: Floats, vector: Floats) -> None:
        for row in range(len(vector)):
            factor = vector[row]
            for column in range(len(vector)):
                matrix[row, column] -= factor * vector[column]

    for helper, loop in ((add_scaled, scaled), (add_at, scattered), (subtract_outer, outer)):
        numba.extending.overload(helper, strict=False)(lambda *_, loop=loop: loop)
    return numba
