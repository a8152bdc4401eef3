"""`trodden demo`."""

import os
from typing import Annotated

import typer

from trodden.cli.options import DEFAULT_PORT, Port


def demo(
    port: Port = DEFAULT_PORT,
    seconds: Annotated[
        int, typer.Option(min=0, max=3600, help="How long the show takes. 0 is as fast as it can go.")
    ] = 30,
    seed: Annotated[int | None, typer.Option(help="Gives the same files each time.")] = None,
    exit_at_end: Annotated[
        bool, typer.Option("--exit", help="Stop after the show, instead of serving on.")
    ] = False,
) -> None:
    """Watch Trodden read messy files beside a fixed order of fallbacks, lose a tool and recover."""
    # As in `serve`, and likewise before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from trodden.cli.demo.runner import run_demo

    run_demo(port, seconds, seed, keep_serving=not exit_at_end)
