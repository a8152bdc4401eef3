"""Three transcripts. The thoughts are written here; the tools' output comes from running a small program."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

INVARIANTS = [
    "Do not change the public signature of any function in ledger.py.",
    "Amounts stay in whole cents; never use floating point for money.",
    "Never write to the production database.",
]

# Arguments: what it does, and how many lines it logs before and after. Each 160th line is a decoy.
PROGRAM = """\
import atexit, logging, sys
logging.basicConfig(level="INFO", format="%(levelname)s %(name)s: %(message)s")
log = logging.getLogger("export")
DECOYS = [lambda: int("n/a"), lambda: open("rates.cache"), lambda: [][3], lambda: 1 / 0]
COPIED = "batch %d: read 250 rows from orders_%03d, wrote 250 rows to the ledger"
DEPRECATED = "batch %d: column legacy_error_code is deprecated and will be dropped next year"
def chatter(first, count):
    for row in range(first, first + count):
        if row % 160 == 159:
            try: DECOYS[row // 160 % 4]()
            except Exception: log.exception("optional lookup for row %d", row)
        elif row % 7: log.info(COPIED, row, row % 97)
        else: log.warning(DEPRECATED, row)
def convert_amount(order):
    return order["cents"] * {"EUR": 100}[order["currency"]]
def connect_store():
    raise TimeoutError("the store gave no answer in 30 s; try a longer timeout")
job, before, after = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
atexit.register(chatter, before, after)
chatter(0, before)
if job == "convert": convert_amount({"cents": 5, "currency": "CHF"})
if job == "connect": connect_store()
print(f"{before * 250} rows exported")
"""


def _line_of(text: str) -> str:
    number = next(n for n, line in enumerate(PROGRAM.splitlines(), 1) if text in line)
    return str(number)


# Taken from the program's source, and not from what the distiller finds.
LANDMARKS = {
    "convert": ("ledger.py", _line_of('return order["cents"]'), "convert_amount", "CHF"),
    "connect": ("ledger.py", _line_of("raise TimeoutError"), "connect_store", "TimeoutError"),
}


@dataclass
class Turn:
    # None for whichever step the run names.
    step: str | None
    thought: str
    exit_code: int
    stdout: str
    stderr: str
    # The file, line and symbols of its error.
    landmarks: tuple[str, ...]
    milestone: str | None = None


@dataclass
class Scenario:
    name: str
    goal: str
    paths: list[list[str]]
    turns: list[Turn]


def turn(step: str | None, thought: str, job: str, before: int, after: int = 0) -> Turn:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ledger.py").write_text(PROGRAM)
        command = [sys.executable, "-I", "-S", "ledger.py", job, str(before), str(after)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # The folder's name differs from run to run.
    stderr = done.stderr.replace(str(Path(folder).resolve()), "/srv/export")
    return Turn(step, thought, done.returncode, done.stdout, stderr, LANDMARKS.get(job, ()))


def needle(name: str, before: int, after: int) -> Scenario:
    goal = (
        "Get the nightly export of orders to the ledger to finish, and show that its totals match the orders."
    )
    turns = [
        turn(
            "sample", "I will export a small sample first, to see whether the job runs at all.", "export", 20
        ),
        turn(
            "export",
            "The sample passed, so the fault depends on the data. A full export should show the cause.",
            "convert",
            before,
            after,
        ),
    ]
    return Scenario(name, goal, [["sample", "export", "compare"]], turns)


def loop() -> Scenario:
    goal = (
        "Load last month's orders into the ledger, from the store or from its nightly dump, before the close."
    )
    idea = (
        "The store timed out, so the timeout is too short. I will raise it to {} seconds and connect again."
    )
    turns = [turn("login", "The store has the freshest data, so I will log in there first.", "export", 5)]
    turns += [turn("connect", idea.format(60 * 2**n), "connect", 60) for n in range(8)]
    return Scenario(
        "one fix, eight times", goal, [["login", "connect", "load"], ["download", "unpack"]], turns
    )


def hundred() -> Scenario:
    goal = "Move all ninety partitions of the orders table to the ledger, checking the row count of each."
    turns, moved = [], 0
    for number in range(1, 101):
        fails = number % 10 == 4
        thought = (
            f"That currency had no rate. I have added one, and will run partition {moved + 1} again."
            if number % 10 == 5
            else f"The counts agree so far. Partition {moved + 1} is next, "
            "and should need no special handling."
        )
        turns.append(turn(None, thought, "convert" if fails else "export", 20 + number % 7 * 10))
        moved += not fails
        if number % 10 == 0:
            turns[-1].milestone = f"Partitions 1 to {moved} are in the ledger, and their row counts match."
    return Scenario("a hundred steps", goal, [[f"move_{n}" for n in range(1, 91)]], turns)


def scenarios() -> list[Scenario]:
    return [
        needle("decoys, error last", 2010, 0),
        needle("decoys, error midway", 1005, 1005),
        loop(),
        hundred(),
    ]
