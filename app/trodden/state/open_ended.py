"""Whether a task's runs make their path up as they go. Its runs say so; no setting does."""

from trodden.state.task_state import TaskState

LEAST_RUNS, LATEST_RUNS = 20, 500
# A pipeline that is trying out its paths has many too, but of only a few lengths.
LEAST_LENGTHS = 4
UNIQUE_SHARE, LOOPING_SHARE = 1 / 2, 1 / 3


def is_open_ended(state: TaskState) -> bool:
    """It declares no paths, and its latest runs are mostly unlike each other, or often repeat a step."""

    def judge() -> bool:
        paths = state.traffic.paths[-LATEST_RUNS:]
        if len(paths) < LEAST_RUNS or len(set(map(len, paths))) < LEAST_LENGTHS:
            return False
        looping = sum(len(set(path)) < len(path) for path in paths)
        return len(set(paths)) >= UNIQUE_SHARE * len(paths) or looping >= LOOPING_SHARE * len(paths)

    return state.settings.declared is None and state.record.memo("open-ended", judge)
