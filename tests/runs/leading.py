"""A run, as a test drives it."""

from tests.support.api import ok

TRACEBACK = """\
Traceback (most recent call last):
  File "/srv/shop/app.py", line 9, in <module>
    total(order)
  File "/srv/shop/cart.py", line 41, in total
    return order["price"] * rate
KeyError: 'price'
"""


class Led:
    def __init__(self, api, task="t", **fields):
        self.api = api
        self.started = ok(api.http.post("/v1/runs", json={"task": task, "goal": "Ship it", **fields}))
        self.url, self.next = f"/v1/runs/{self.started['id']}", self.started["next"]

    def post(self, what, **fields):
        return self.api.http.post(f"{self.url}/{what}", json=fields)

    def step(self, step=None, success=True, **fields):
        answer = ok(self.post("steps", step=step or self.next, success=success, **fields))
        self.next = answer["next"]
        return answer

    def fail(self, step=None, **fields):
        return self.step(step, False, **fields)

    def milestone(self, summary, **fields):
        return ok(self.post("milestones", summary=summary, **fields))

    def finish(self, success=True, **fields):
        return ok(self.post("finish", success=success, **fields))

    def context(self, **params):
        return self.api.get(f"{self.url}/context", **params)

    def view(self):
        return self.api.get(self.url)


def led(api, *paths, **fields):
    """A run that begins on the first of these paths, each spelt as its steps with spaces between."""
    api.put_task(paths=[paths[0].split()])
    run = Led(api, **fields)
    api.put_task(paths=[path.split() for path in paths])
    return run


def counts(api):
    """For each step that ran: its runs and its failures."""
    return {name: (step["runs"], step["failures"]) for name, step in api.steps().items() if step["runs"]}


def outcomes(api):
    """Oldest first."""
    return sorted(
        api.items("/v1/tasks/t/outcomes"), key=lambda outcome: int(outcome["id"].rpartition(".")[2])
    )
