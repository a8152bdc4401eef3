"""`trodden evaluate`."""

import json
from typing import Annotated, Any

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import Failure, counted, path_text
from trodden.domain.path_text import path_from_text


def evaluate(
    task: str,
    learner: Annotated[list[str] | None, typer.Option(help="A learner, or `uniform`; repeatable.")] = None,
    path: Annotated[list[str] | None, typer.Option(help="A path, as 'fetch > parse'; repeatable.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Estimate from a task's log what it gained over random choice, fixed paths and other learners."""
    from rich.console import Console
    from rich.progress import Progress

    from trodden.cli.remote import Remote, task_url

    paths = [path_from_text(text) for text in path or ()]
    wanted = {"learners": learner or None, "paths": paths or None}
    message: dict[str, Any] = {}
    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Evaluating", total=1)
        for message in Remote(url).json_lines(f"{task_url(task)}/evaluate", wanted):
            progress.update(bar, completed=message.get("progress", 1))
    if "items" not in message:
        raise Failure(message.get("detail", "the server ended the evaluation early. Run the command again."))
    print(json.dumps(message, ensure_ascii=False, indent=2) if as_json else _described(message))


def _spread(estimate: dict[str, float], style: str) -> str:
    return f"{estimate['mean']:{style}} ({estimate['low']:{style}} to {estimate['high']:{style}})"


def _is_rival(item: dict[str, Any]) -> bool:
    return "path" in item or item["learner"] == "uniform"


def _place(item: dict[str, Any]) -> tuple[bool, bool, float]:
    """Random choice, the paths and then the learners, each from the best."""
    worth = item["value"]["mean"] if item["value"] else -1e300
    return not _is_rival(item), "path" in item, -worth


def _described(report: dict[str, Any]) -> str:
    earned = f", which earned {report['logged']['value']:.3f} each" if report["logged"] else ""
    lines = [f"{counted(report['runs'], 'run')} with a probability{earned}; {report['skipped']:,} without."]
    for item in sorted(report["items"], key=_place):
        name = item.get("learner") or f"always {path_text(item['path'])}"
        name = "random choice (uniform)" if name == "uniform" else name
        lines += ["", name + (" (the best path, in hindsight)" if item.get("hindsight") else "")]
        if item["value"]:
            basis = f"{item['effective_runs']:,.0f} effective runs, {item['method'].replace('_', ' ')}"
            lines.append(f"  value {_spread(item['value'], '.3f')}, from {basis}")
            if _is_rival(item):
                saved = item["gain"]["cost_saved"]
                cost = f", and saved {_spread(saved, '+,.2f')} in cost" if saved else ""
                lines.append(
                    f"  the logged runs gained {_spread(item['gain']['successes'], '+,.0f')} successes{cost}"
                )
        lines.append(f"  {item['verdict']}")
        if _is_rival(item) and item.get("remedy"):
            lines.append(f"  {item['remedy']}")
    return "\n".join([*lines, *(f"\nCaution: {warning}" for warning in report["warnings"])])
