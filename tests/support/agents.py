"""The runs of an agent that mends bugs, nearly all of them different."""

from random import Random

TOOLS = ["search", "read", "edit", "test", "submit"]


def repair(random):
    """It looks round, and then edits and tests until the tests pass. One bug in three is too hard."""
    is_hard, steps = random.random() < 1 / 3, [{"name": "search", "success": True}]
    steps += [
        {"name": random.choice(["search", "read"]), "success": True} for _ in range(random.randint(0, 12))
    ]
    for _ in range(random.randint(5, 9)):
        passed = not is_hard and random.random() < 0.5
        steps += [{"name": "edit", "success": True}, {"name": "test", "success": passed}]
        if passed:
            return [*steps, {"name": "submit", "success": True}], True
        steps[-1]["error"] = "1 failed"
    return steps, False


def repairs(task="t", count=400, seed=0):
    random = Random(seed)
    return [
        {"task": task, "path": [step["name"] for step in steps], "steps": steps, "success": success}
        for steps, success in (repair(random) for _ in range(count))
    ]
