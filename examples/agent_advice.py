"""An agent with no set path. Trodden learns which tool helps when, and tells it before each call.

The agent here guesses at first, and then does as it is told. A real one would get `advice.prompt` in its
prompt, and choose.

Start `trodden serve`, then: python examples/agent_advice.py
"""

import base64
import gzip
import json
import random
from contextlib import suppress

from trodden_client import Trodden

TOOLS = {
    "parse": json.loads,
    "gunzip": gzip.decompress,
    "unbase64": lambda data: base64.b64decode(data, validate=True),
}
MOST_CALLS = 12


def wrapped(port):
    """Settings inside up to two layers."""
    data = b'{"port": %d}' % port
    for wrap in random.sample([gzip.compress, base64.b64encode], random.randint(0, 2)):
        data = wrap(data)
    return data


def unwrap(trodden, data, listens):
    """Returns the lines of advice, one for each call."""
    prompts = []
    with trodden.agent("unwrap-settings", tools=TOOLS) as run:
        while not run.success and len(prompts) < MOST_CALLS:
            advice = run.advise()
            prompts.append(advice.prompt)
            name = advice.step if listens and advice.step else random.choice(list(TOOLS))
            with suppress(ValueError, OSError), run.step(name):
                data = TOOLS[name](data)
            run.success = isinstance(data, dict)
    return prompts


with Trodden() as trodden:
    for manner in ("guessing", "advised"):
        runs = [unwrap(trodden, wrapped(8000 + number), manner == "advised") for number in range(60)]
        print(f"{manner}: {sum(map(len, runs)) / len(runs):.1f} calls for each file")
    print(*runs[-1], sep="\n")
