"""Other libraries. Each gets the context, scaled with hindsight, and a path's steps if it can use them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.regret.players import Player
from benchmarks.regret.worlds import Job, World
from trodden_learners.core.run import Floats, Run

# bayesianbandits inverts a matrix this wide at every run; wider contexts keep their main components.
MAX_WEIGHTS = 320
MAX_LINUCB_PATHS = 100


def context_matrix(world: World) -> Floats:
    """A row for each job: categories and the user one-hot, numbers as ranks that together weigh about 1."""
    from scipy.stats import rankdata
    from sklearn.feature_extraction import DictVectorizer

    rows = [{"constant": 0.0, **job.context, "user": job.user or ""} for job in world.jobs]
    vectorizer = DictVectorizer(sparse=False)
    matrix: Floats = vectorizer.fit_transform(rows)
    varied = matrix.std(axis=0) > 0
    numeric = varied & np.array(["=" not in name for name in vectorizer.feature_names_])
    if numeric.any():
        ranks = rankdata(matrix[:, numeric], axis=0)
        matrix[:, numeric] = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0) / np.sqrt(numeric.sum())
    return matrix[:, varied]


def step_numbers(world: World) -> list[list[int]]:
    numbers: dict[str, int] = {}
    return [[numbers.setdefault(step, len(numbers)) for step in path] for path in world.paths]


def with_constant(matrix: Floats) -> Floats:
    return np.column_stack([np.ones(len(matrix)), matrix])


class VowpalWabbit:
    def __init__(self, options: str, world: World, seed: int) -> None:
        from vowpalwabbit import Workspace  # type: ignore[import-untyped]

        self.workspace = Workspace(f"--cb_explore_adf --quadratic cp {options}", quiet=True, random_seed=seed)
        self.contexts = [
            " ".join(["shared |c", *(f"x{column}:{row[column]:.5f}" for column in row.nonzero()[0])])
            for row in context_matrix(world)
        ]
        self.actions = [
            " ".join([f"|p path{number}", *(f"step{step}" for step in steps)])
            for number, steps in enumerate(step_numbers(world))
        ]
        self.rng, self.chance = np.random.default_rng(seed), 1.0

    def choose(self, job: Job) -> int:
        chances = np.array(self.workspace.predict([self.contexts[job.turn], *self.actions]))
        choice = int(self.rng.choice(len(chances), p=chances / chances.sum()))
        self.chance = float(chances[choice])
        return choice

    def learn(self, job: Job, choice: int, run: Run) -> None:
        lines = [self.contexts[job.turn], *self.actions]
        lines[choice + 1] = f"0:{-run.reward}:{1.0 if run.expert else self.chance} {lines[choice + 1]}"
        self.workspace.learn(lines)


class MabWiser:
    def __init__(self, policy: str, settings: dict[str, float], world: World, seed: int) -> None:
        from mabwiser.mab import MAB, LearningPolicy  # type: ignore[import-untyped]

        arms = list(range(len(world.paths)))
        self.bandit = MAB(arms, getattr(LearningPolicy, policy)(**settings), seed=seed)
        self.contexts = with_constant(context_matrix(world)) if policy == "LinUCB" else None
        # Its UCB policies give an arm no bonus until it has been pulled, so each is pulled once.
        self.opening: list[int] = np.random.default_rng(seed).permutation(arms).tolist()
        if policy == "ThompsonSampling":
            del self.opening[1:]

    def _row(self, job: Job) -> Floats | None:
        return None if self.contexts is None else self.contexts[[job.turn]]

    def choose(self, job: Job) -> int:
        return self.opening.pop() if self.opening else int(self.bandit.predict(self._row(job)))

    def learn(self, job: Job, choice: int, run: Run) -> None:
        self.bandit.partial_fit([choice], [int(run.success)], self._row(job))


class BayesianBandits:
    """Thompson sampling on one logistic model, with a weight for each pair of a step and a feature."""

    def __init__(self, precision: float, memory: float, world: World, seed: int) -> None:
        from bayesianbandits import BayesianGLM, StabilizedForgetting  # type: ignore[import-untyped]

        numbers = step_numbers(world)
        uses = np.zeros((len(numbers), 1 + max(max(steps, default=0) for steps in numbers)))
        for row, steps in enumerate(numbers):
            uses[row, steps] = 1
        self.paths, contexts = with_constant(uses), context_matrix(world)
        room = max(MAX_WEIGHTS // self.paths.shape[1] - 1, 2)
        if contexts.shape[1] > room:
            contexts = (
                contexts @ np.linalg.svd(contexts - contexts.mean(axis=0), full_matrices=False).Vh[:room].T
            )
        self.contexts = with_constant(contexts)
        forgetting = None if memory == 1 else StabilizedForgetting(memory)
        self.model = BayesianGLM(alpha=precision, forgetting=forgetting, random_state=seed)

    def choose(self, job: Job) -> int:
        return int(self.model.sample(np.kron(self.paths, self.contexts[job.turn])).argmax())

    def learn(self, job: Job, choice: int, run: Run) -> None:
        self.model.partial_fit(np.kron(self.paths[[choice]], self.contexts[job.turn]), np.array([run.reward]))


# By the name of the library's module, and then of the setting.
PEERS: dict[str, dict[str, Callable[[World, int], Player]]] = {
    "vowpalwabbit": {
        options: partial(VowpalWabbit, options)
        for options in ("--epsilon 0.05", "--squarecb", "--squarecb --gamma_scale 300 -l 0.1")
    },
    "mabwiser": {
        "ThompsonSampling": partial(MabWiser, "ThompsonSampling", {}),
        "UCB1 0.3": partial(MabWiser, "UCB1", {"alpha": 0.3}),
        "LinUCB 0.5": partial(MabWiser, "LinUCB", {"alpha": 0.5}),
    },
    "bayesianbandits": {
        f"GLM {precision} {memory}": partial(BayesianBandits, precision, memory)
        for precision, memory in ((1, 1), (4, 1), (1, 0.995))
    },
}


def settings_for(library: str, world: World) -> dict[str, Callable[[World, int], Player]]:
    """LinUCB fits a model for each path, so it needs a context and not too many paths."""
    linear = len(world.paths) <= MAX_LINUCB_PATHS and any(job.context or job.user for job in world.jobs)
    return {name: make for name, make in PEERS[library].items() if linear or "LinUCB" not in name}
