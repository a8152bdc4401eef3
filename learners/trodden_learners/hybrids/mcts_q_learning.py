"""Tree search guided by Q: it orders and biases the moves, and has a say in each rollout's value."""

from collections.abc import Callable

from pydantic import Field

from trodden_learners.algorithms.mcts import Mcts, MctsParams
from trodden_learners.algorithms.q_learning import QTableLearner
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Path
from trodden_learners.models.q_table import QTableParams, after
from trodden_learners.models.step_model import PATH_PRIOR_RUNS
from trodden_learners.models.step_posterior import StepPosterior
from trodden_learners.models.tree_search import Guide


class MctsQParams(MctsParams, QTableParams):
    q_weight: float = Field(
        0.5, ge=0, le=1, description="Q's share in a rollout's value, beside the model's."
    )


class MctsQLearning(QTableLearner[MctsQParams], Mcts[MctsQParams]):
    """`mcts`, whose search tries first the moves with the highest Q in this context. As a path's runs grow, Q
    also takes a share in the value of its rollouts.

    >>> from dataclasses import replace
    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("mcts+q_learning", listed([("ocr",), ("parse",)]))
    >>> for kind, suits in [("scan", "ocr"), ("html", "parse")] * 10:
    ...     for step in ("ocr", "parse"):
    ...         simulation.report(replace(Run.of((step,), step == suits), context={"kind": kind}))
    >>> simulation.choose(context={"kind": "scan"}), simulation.choose(context={"kind": "html"})
    (('ocr',), ('parse',))
    """

    name = "mcts+q_learning"
    summary = "Tree search that tries first what Q-learning favours in this context."
    params_type = MctsQParams

    def judges(self, question: Question, posterior: StepPosterior) -> tuple[Callable[[Path], float], Guide]:
        table = self.table
        starts = table.starts(question.context, question.done)
        start = starts[0] if starts[1] is None else starts[1]

        def value(path: Path) -> float:
            by_q, runs = table.worth(starts, path, posterior)
            # A Q from few runs is noise, and one bad run must not bury a path.
            share = self.params.q_weight * runs / (runs + PATH_PRIOR_RUNS)
            return posterior.upper_bound(path) + share * (by_q - posterior.belief(path)[0])

        def guide(prefix: Path) -> dict[str, float]:
            state = table.states.get(after(start, prefix[posterior.done :]))
            return {} if state is None else {step: q / 2 for step, q in state.q.items()}

        return value, guide
