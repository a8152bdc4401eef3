"""`python -m trodden_learners.warm_up` compiles every kernel into Numba's cache, for later processes."""

from trodden_learners.core import kernels
from trodden_learners.core.run import Run
from trodden_learners.core.space import listed
from trodden_learners.simulation import Simulation


def warm_up() -> None:
    kernels.PATIENCE = 0
    simulation, run = Simulation("auto", listed([("step",)])), Run.of(("step",), False, failed_at=0)
    run.context = {"number": 1.0}
    simulation.report(run)
    simulation.answer(context=run.context)
    kernels.wait_until_compiled()


if __name__ == "__main__":
    warm_up()
