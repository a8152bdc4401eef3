"""python -m benchmarks.context [--speed]"""

import argparse
import tempfile
from collections.abc import Iterator
from statistics import mean

from benchmarks.context import arms, speed
from benchmarks.context.scenarios import scenarios
from tests.support.api import running


def report() -> Iterator[str]:
    yield "| scenario | arm | most tokens | CSR: mean, least, last | tool ÷ thought | GTE | worst loss |"
    yield "| --- | --- | --- | --- | --- | --- | --- |"
    notes = []
    with tempfile.TemporaryDirectory() as folder, running(f"sqlite:///{folder}/trodden.db") as api:
        for scenario in scenarios():
            answers: list[dict] = []
            for arm, contexts in {
                "append": arms.append_everything(scenario),
                "cut": arms.cut_on_overflow(scenario),
                "tiered": arms.tiered(scenario, api, answers),
            }.items():
                rows = arms.measures(scenario, contexts)
                csr, last = [row["csr"] for row in rows], rows[-1]
                ratio = f"{last['tool_to_thought']:.1f}" if last["reasoning_tokens"] else "no thought held"
                yield (
                    f"| {scenario.name if arm == 'append' else ''} | {arm} "
                    f"| {max(row['tokens'] for row in rows):,} "
                    f"| {mean(csr):.2f}, {min(csr):.2f}, {csr[-1]:.2f} "
                    f"| {ratio} | {last['gte']:.3f} "
                    f"| {max(row['compaction_loss'] for row in rows):.2f} |"
                )
            for event in ("flushed", "stuck"):
                if first := next((answer for answer in answers if answer[event]), None):
                    notes.append(
                        f"{scenario.name}: {event} at turn {first['number']}; next is {first['next']}"
                    )
    yield from ("", *notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.context")
    parser.add_argument("--speed", action="store_true", help="time the distiller instead")
    for line in speed.report() if parser.parse_args().speed else report():
        print(line, flush=True)
