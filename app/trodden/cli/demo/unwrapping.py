"""An agent with no set path: it peels the layers off a file of settings, and asks before each call."""

import base64
import bz2
import gzip
import json
from collections.abc import Callable
from random import Random
from typing import Any

import httpx

from trodden.cli.remote import ServerRefusal

TASK = "unwrap-settings"
MOST_CALLS = 12
WRAPPERS: list[Callable[[bytes], bytes]] = [gzip.compress, bz2.compress, base64.b64encode]
TOOLS: dict[str, Callable[[bytes], Any]] = {
    "parse": json.loads,
    "gunzip": gzip.decompress,
    "bunzip": bz2.decompress,
    "unbase64": lambda content: base64.b64decode(content, validate=True),
}


def new_file(random: Random) -> bytes:
    """Settings inside up to two layers. Some are cut short, and no tool can mend those."""
    content = b'{"port": %d}' % random.randrange(1024, 65536)
    if random.random() < 0.15:
        content = content[:7]
    for wrap in random.sample(WRAPPERS, random.randint(0, 2)):
        content = wrap(content)
    return content


def unwrap(http: httpx.Client, random: Random) -> None:
    """One run, done as advised and reported."""

    def post(target: str, body: dict[str, Any]) -> Any:
        response = http.post(target, json={"task": TASK, "steps": steps} | body)
        if not response.is_success:
            raise ServerRefusal(response)
        return response.json()

    value: Any = new_file(random)
    steps: list[dict[str, Any]] = []
    gave_up = False
    while isinstance(value, bytes) and len(steps) < MOST_CALLS:
        advice = post("/v1/next", {"tools": list(TOOLS)})
        if (gave_up := advice["give_up"]) or (name := advice["step"]) is None:
            break
        try:
            value = TOOLS[name](value)
            steps.append({"name": name, "success": True})
        except (ValueError, OSError) as raised:
            steps.append({"name": name, "success": False, "error": f"{type(raised).__name__}: {raised}"})
    path = [step["name"] for step in steps]
    post("/v1/outcomes", {"path": path, "success": isinstance(value, dict), "gave_up": gave_up})
