import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.client_rig import Task
from tests.support.servers import clean_environment

ROOT = Path(__file__).parents[2]
# The task that each teaches, how many of its runs may succeed, and something that it prints.
EXAMPLES = {
    "agent_advice.py": ("unwrap-settings", range(60, 121), "Advice from earlier runs of this task"),
    "async_runs.py": ("pack", [12], "bytes became"),
    "follow_tools.py": ("read-settings", [40], "{'port': 8040} by decode > json"),
    "langgraph_route.py": ("read-date", [2], "'the day after' is 2026-03-03"),
    "mcp_agent.py": ("read-number", [5], "7/8 is 0.875, by fraction"),
}


def successes_of(task, *arguments):
    """Runs Python against a task that starts empty."""
    task.http.delete(f"/v1/tasks/{task.name}")
    environment = clean_environment(TRODDEN_URL=task.server.url)
    command = [sys.executable, *arguments]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr
    return sum(outcome["success"] for outcome in task.outcomes()), ended.stdout


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_each_example_runs_and_teaches(example):
    name, expected, line = EXAMPLES[example]
    successes, printed = successes_of(Task(name=name), ROOT / "examples" / example)
    assert successes in expected
    assert line in printed


@pytest.mark.parametrize(
    ("page", "name", "expected"),
    [("client.md", "read-settings", 2), ("integrations.md", "parse-settings", 1)],
)
def test_the_manuals_code_runs(page, name, expected):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert successes_of(Task(name=name), "-c", "\n".join(blocks))[0] == expected
