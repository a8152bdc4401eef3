"""Every learner, by name."""

from typing import Any

from trodden_learners.algorithms.epsilon_greedy import EpsilonGreedy
from trodden_learners.algorithms.recency import Recency
from trodden_learners.algorithms.thompson import Thompson
from trodden_learners.algorithms.ucb import Ucb
from trodden_learners.auto import Auto
from trodden_learners.core.learner import Learner

_ALL: tuple[type[Learner[Any]], ...] = (Auto, EpsilonGreedy, Ucb, Thompson, Recency)

LEARNERS = {learner.name: learner for learner in _ALL}
