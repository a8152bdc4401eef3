"""`trodden demo`, run as a user runs it."""

import io
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from rich.console import Console

from tests.support.servers import TRODDEN, clean_environment, trodden, wait_for
from trodden.cli.demo.orchestrator import PathResult
from trodden.cli.demo.scenario import BREAK_AT, FIXED, JOBS, WATCHED, DemoState
from trodden.cli.demo.scenario import TRODDEN as LED
from trodden.cli.demo.screen import screen


@contextmanager
def demo(folder, *flags, **variables):
    """Yields the process, and a function that waits for a pattern in its output."""
    log, scratch = folder / "log", folder / "scratch"
    scratch.mkdir()
    environment = clean_environment(TMPDIR=str(scratch), TTY_COMPATIBLE="0", **variables)
    with log.open("w") as output:
        command = [*TRODDEN, "demo", "--port", "0", "--seed", "1", *flags]
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, cwd=scratch)

    def printed(pattern):
        def found():
            ended = process.poll() is not None
            match = re.search(pattern, log.read_text())
            assert match or not ended, log.read_text()
            return match

        return wait_for(found, pattern, seconds=300)

    try:
        yield process, printed
        assert process.wait(60) == 0
        assert "Traceback" not in log.read_text()
        assert list(scratch.iterdir()) == []
    finally:
        process.kill()
        process.wait()


def test_it_learns_recovers_and_serves_on(tmp_path):
    own = tmp_path / "own.db"
    settings = {
        "TRODDEN_ADMIN_KEY": "k" * 30,
        "TRODDEN_REDIS_URL": "nonsense",
        "TRODDEN_POLL_SECONDS": "soon",
    }
    with demo(tmp_path, "--seconds", "0", TRODDEN_DATABASE_URL=f"sqlite:///{own}", **settings) as running:
        process, printed = running
        output = printed("Still serving").string
        leaders = {int(job): path for job, path in re.findall(r"job +(\d+) .*\d  (.*)", output)}
        broken = printed(r"Broke (\S+)")[1]
        assert leaders[WATCHED].startswith("utf-8")
        assert leaders[BREAK_AT].endswith(broken)
        assert not leaders[JOBS].endswith(broken)
        (watching, *choosing), (unaided, *fixed) = (
            [(int(done), float(attempts)) for done, attempts in re.findall(r"(\d+)% in (\S+)", row[0])]
            for row in (printed(r"\nTrodden  .*"), printed(r"\nfixed order  .*"))
        )
        assert watching == unaided
        assert len(choosing) == 3
        for (done, attempts), (done_in_order, attempts_in_order) in zip(choosing, fixed, strict=True):
            assert done >= done_in_order - 8
            assert attempts < 0.8 * attempts_in_order

        with httpx.Client(base_url=printed(r"Dashboard: (\S+)")[1], trust_env=False) as http:
            assert broken not in http.get(printed(r"curl '(\S+)'")[1]).json()["path"]
            tasks = {task["name"]: task["outcomes"] for task in http.get("/v1/tasks").json()["items"]}
            assert tasks.keys() == {"read-invoices", "find-due-date", "unpack-attachments", "unwrap-settings"}
            assert "Where runs go wrong" in http.get("/tasks/unwrap-settings").text
            assert tasks["read-invoices"] == pytest.approx(JOBS * choosing[-1][1], abs=3)
            gain = http.get("/v1/tasks/find-due-date/gain").json()
            assert min(gain["jobs"].values()) > 30
            assert gain["success"]["mean"] > 0.1
            steps = {step["step"]: step for step in http.get("/v1/tasks/read-invoices/steps").json()["items"]}
            assert steps[broken]["errors"][0]["error"].startswith("JSONDecodeError")
        process.send_signal(signal.SIGINT)
    assert not own.exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_show_leaves_nothing_behind(tmp_path, stop):
    with demo(tmp_path, "--seconds", "3600") as (process, printed):
        printed("Watching a program")
        assert list((tmp_path / "scratch").rglob("*.db"))
        process.send_signal(stop)


def test_a_busy_port_is_named_with_the_mend():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = trodden("demo", "--port", port)
    assert result.returncode == 1
    assert f"cannot listen on port {port}: Address already in use. Give another --port" in result.stderr


def test_the_live_screen_fits_a_small_terminal():
    path = ["detect-encoding", "strip-banner", "semicolon-csv", "locale-numbers"]
    failed, worked = PathResult(path, [], "[long] " * 30), PathResult(path, [], None)
    progress = DemoState(
        "read-invoices",
        96,
        arms={LED: [[failed, worked]] * JOBS, FIXED: [[failed] * 3] * JOBS},
        paths=[{"path": path, "k": 0.25, "runs": 480, "successes": 470}] * 10,
    )
    output = io.StringIO()
    console = Console(file=output, width=80, height=100, force_interactive=True, force_terminal=False)
    with screen(console) as draw:
        draw(progress)
    lines = output.getvalue().splitlines()
    assert len(lines) <= 22
    assert [line.count("█") for line in lines if "│" in line] == [60, 60, 0, 0, 0, 60, 60, 60, 60, 60]
    assert " > ".join(path) in output.getvalue()
