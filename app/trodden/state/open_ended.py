"""Whether a task's runs make their path up as they go. Its runs say so; no setting does."""

from collections import Counter

from trodden.state.task_state import TaskState

LEAST_RUNS, LATEST_RUNS = 20, 500
# A pipeline that is trying out its paths has many too, but of only a few lengths.
LEAST_LENGTHS = 4
# As many as the dashboard draws.
BUSIEST_PATHS = 7


def is_open_ended(state: TaskState) -> bool:
    """It declares no paths, and its latest runs mostly take rare paths, or often repeat a step."""

    def judge() -> bool:
        paths = state.traffic.paths[-LATEST_RUNS:]
        if len(paths) < LEAST_RUNS or len(set(map(len, paths))) < LEAST_LENGTHS:
            return False
        looping = sum(len(set(path)) < len(path) for path in paths)
        on_busiest = sum(runs for _, runs in Counter(paths).most_common(BUSIEST_PATHS))
        return on_busiest < len(paths) / 2 or looping >= len(paths) / 3

    return state.settings.declared is None and state.record.memo("open-ended", judge)
