from tests.support.api import A, B, C, runs

BROKEN = [{"name": "browser", "error": "timed out after 30s", "cost": 4}]


def report_jobs(api, task="t"):
    """100 jobs: A gets 60 right for 1 each, B rescues 30 for 4, and C half of the six given to it, for 10."""
    api.report(runs(A, 60, 40, task, cost=1))
    api.report(
        runs(B, 30, 0, task, tried=[A], cost=4) + runs(B, 0, 10, task, tried=[A], cost=4, steps=BROKEN)
    )
    api.report(runs(C, 3, 3, task, tried=[A, B], cost=10))
