"""Every learner, by name."""

from typing import Any

from trodden_learners.advice.model import RunModel
from trodden_learners.algorithms.bayes_opt import BayesOpt
from trodden_learners.algorithms.clustering import Clustering
from trodden_learners.algorithms.collaborative import Collaborative
from trodden_learners.algorithms.contextual import Contextual
from trodden_learners.algorithms.epsilon_greedy import EpsilonGreedy
from trodden_learners.algorithms.genetic import Genetic
from trodden_learners.algorithms.irl import Irl
from trodden_learners.algorithms.mcts import Mcts
from trodden_learners.algorithms.q_learning import QLearning
from trodden_learners.algorithms.recency import Recency
from trodden_learners.algorithms.thompson import Thompson
from trodden_learners.algorithms.ucb import Ucb
from trodden_learners.auto import Auto
from trodden_learners.core.learner import Learner, Observer
from trodden_learners.hybrids.clustering_thompson import ClusteringThompson
from trodden_learners.hybrids.contextual_collaborative import ContextualCollaborative
from trodden_learners.hybrids.mcts_q_learning import MctsQLearning
from trodden_learners.hybrids.ucb_recency import UcbRecency

_ALL: tuple[type[Learner[Any]], ...] = (
    Auto,
    EpsilonGreedy,
    Ucb,
    Thompson,
    Contextual,
    Collaborative,
    QLearning,
    Mcts,
    Genetic,
    Irl,
    BayesOpt,
    Clustering,
    Recency,
    UcbRecency,
    ContextualCollaborative,
    MctsQLearning,
    ClusteringThompson,
)

LEARNERS = {learner.name: learner for learner in _ALL}
# With the model of open-ended runs, which chooses no paths and is kept as learners are.
OBSERVERS: dict[str, type[Observer[Any]]] = {**LEARNERS, RunModel.name: RunModel}
