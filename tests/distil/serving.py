"""What the service makes of an output, an error or a goal."""

import json
from types import SimpleNamespace

from tests.support.api import ok
from tests.support.client_rig import Task


def _start(goal):
    task = Task()
    task.put_task(task.name, paths=[["tool"]])
    return task, ok(task.http.post("/v1/runs", json={"task": task.name, "goal": goal}))


def distil(stdout="", stderr="", exit_code=None, success=False):
    """The fact of a run's step."""
    task, run = _start("Run the tool")
    step = {"step": "tool", "stdout": stdout, "stderr": stderr, "exit_code": exit_code, "success": success}
    fact = ok(task.http.post(f"/v1/runs/{run['id']}/steps", json=step))["fact"]
    return json.loads(json.dumps(fact), object_hook=lambda fields: SimpleNamespace(**fields))


def as_output(text):
    return distil(text, success=True).summary


def as_goal(text):
    task, run = _start(text)
    return task.get(f"/v1/runs/{run['id']}")["goal"]


def signature(error):
    task, steps = Task(), [{"name": "tool", "success": False, "error": error}]
    task.report({"task": task.name, "path": ["tool"], "success": False, "steps": steps})
    [listed] = task.steps(task.name)["tool"]["errors"]
    return listed["error"]
