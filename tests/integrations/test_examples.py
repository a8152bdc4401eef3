import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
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
ROUTER = "route_models.py"


def successes_of(task, *arguments, **variables):
    """Runs Python against a task that starts empty."""
    task.http.delete(f"/v1/tasks/{task.name}")
    environment = clean_environment(TRODDEN_URL=task.server.url, **variables)
    command = [sys.executable, *arguments]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr
    return sum(outcome["success"] for outcome in task.outcomes()), ended.stdout


@pytest.mark.parametrize(
    "example", sorted({path.name for path in (ROOT / "examples").glob("*.py")} - {ROUTER})
)
def test_each_example_runs_and_teaches(example):
    name, expected, line = EXAMPLES[example]
    successes, printed = successes_of(Task(name=name), ROOT / "examples" / example)
    assert successes in expected
    assert line in printed


class Models(BaseHTTPRequestHandler):
    """Answers as OpenAI's API does. The small model can only multiply single digits."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        a, b = map(int, re.findall(r"\d+", asked["messages"][0]["content"]))
        wrong = "nano" in asked["model"] and max(a, b) > 9
        choice = {"index": 0, "message": {"role": "assistant", "content": str(a * b + wrong)}}
        usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": asked["model"], "choices": [choice], "usage": usage}).encode())

    def log_message(self, *_):
        pass


def test_the_router_nears_its_goal_for_less_than_the_large_model_costs():
    task = Task(name="multiply")
    with HTTPServer(("127.0.0.1", 0), Models) as models:
        threading.Thread(target=models.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{models.server_port}/v1"
        successes, _ = successes_of(
            task, ROOT / "examples" / ROUTER, OPENAI_BASE_URL=url, OPENAI_API_KEY="any"
        )
        models.shutdown()
    paths = task.paths("multiply")
    small, large = paths["gpt-4.1-nano",], paths["gpt-4.1",]
    assert (small["cost"], large["cost"]) == pytest.approx((4e-6, 8e-5))
    assert small["runs"] + large["runs"] == 200
    # The server's draws are not seeded. Either model alone, or a fair coin, would fail one of these.
    assert successes >= 165
    assert small["runs"] > 0
    assert task.get("/v1/tasks/multiply")["goal_status"]["success"] == successes / 200


@pytest.mark.parametrize(
    ("page", "name", "expected"),
    [("client.md", "read-settings", 2), ("integrations.md", "parse-settings", 1)],
)
def test_the_manuals_code_runs(page, name, expected):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert successes_of(Task(name=name), "-c", "\n".join(blocks))[0] == expected
