import codecs
import io
import json
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from trodden.cli import analyze, applying, evaluate, gain, importing, keys, mcp, reading, serving
from trodden.cli.demo import command as demo
from trodden.cli.output import Failure


def _escaped(error: Any) -> tuple[str, int]:
    """As JSON does it, so that output in JSON stays valid."""
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        # A name may have letters that the locale lacks.
        codecs.register_error("trodden-escape", _escaped)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="trodden-escape")
        try:
            return super().invoke(ctx)
        except Failure as failure:
            print(f"trodden: {failure}", file=sys.stderr)
            raise typer.Exit(failure.exit_status) from None


# A traceback's local variables could hold a key or a password.
app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("trodden"))
        raise typer.Exit


@app.callback()
def trodden(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learns which sequence of tools works, from the outcomes that an orchestrator reports."""


app.command()(serving.serve)
app.command()(demo.demo)
app.command()(reading.recommend)
app.command("import")(importing.import_file)
app.command()(reading.export)
app.command()(applying.apply)
app.command()(analyze.analyze)
app.command()(evaluate.evaluate)
app.command()(gain.gain)
app.command()(mcp.mcp)
app.add_typer(keys.app, name="keys")
