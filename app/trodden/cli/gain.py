"""`trodden gain`."""

import json
from typing import Annotated, Any

import typer

from trodden.cli.options import DEFAULT_URL, Url
from trodden.cli.output import counted

# A label; then for a job's mean, its change and the total: a factor and a format.
MEASURES = {
    "success": ("success", (100, "{:.1f}%"), (100, "{:+.1f}"), (1, "{:+,.0f}")),
    "cost": ("cost", (1, "{:.3g}"), (1, "{:+.3g}"), (1, "{:+,.4g}")),
    "latency_ms": ("seconds", (0.001, "{:.3g}"), (0.001, "{:+.3g}"), (0.001, "{:+,.1f}")),
}


def gain(
    task: str,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show what a task has gained over its baseline, in successes, money and time."""
    from trodden.cli.remote import Remote, task_url

    report = Remote(url).call("GET", f"{task_url(task)}/gain")
    print(json.dumps(report, ensure_ascii=False, indent=2) if as_json else _described(report))


def _described(report: dict[str, Any]) -> str:
    jobs, lines = report["jobs"], [report["why"]]
    lines.append(f"{counted(jobs['learned'], 'learned job')}, and {jobs['baseline']:,} on the baseline.")
    if shadow := report["shadow"]:
        lines.append(f"As a shadow it agreed in {shadow['agreed']:,} of {counted(shadow['jobs'], 'job')}.")
    rows = [["", "baseline", "learned", "change for each job", "in all"]]
    for name, (label, level, change, total) in MEASURES.items():
        means = [report["arms"][arm][name] for arm in ("baseline", "learned")]
        if report[name] and None not in means:
            spreads = _spread(report[name], *change), _spread(report["total"][name], *total)
            rows.append([label, *(level[1].format(level[0] * mean) for mean in means), *spreads])
    if rows[1:]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
        lines += ["", "The 95% intervals stay valid however often you look."]
    return "\n".join([*lines, *(f"Caution: {warning}" for warning in report["warnings"])])


def _spread(change: dict[str, float], factor: float, style: str) -> str:
    mean, low, high = (style.format(factor * change[end]) for end in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"
