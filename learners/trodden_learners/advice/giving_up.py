"""When to give up, so that doing so does not confirm itself."""

import numpy as np

from trodden_learners.core.saved import Array, Saved

# After so many runs have been stopped, the next hopeless one is seen to its end.
STOPS = 9
# A task with fewer successes may only lack the knack, which it cannot gain from runs that are stopped.
FEW_SUCCESSES, EARLY_STOPS = 20, 1
WINDOW = 1024


class GivingUp(Saved):
    """A draw at each step would let no run get to its end, so the choice follows from the runs reported.

    What is kept serves any threshold. Runs that stop as advised count whether or not they say `gave_up`.
    """

    stored = {"hopes": Array(float, "runs", "moments")}

    def __init__(self) -> None:
        # For the latest runs, oldest first: the upper bound of the chance at its lowest while the run went
        # on, and where it was stopped. Each is 1 if there was no such moment.
        self.hopes = np.zeros((0, 2))

    def note(self, lowest: float, at_stop: float) -> None:
        self.hopes = np.vstack((self.hopes[1 - WINDOW :], (lowest, at_stop)))

    def is_trial_due(self, threshold: float, successes: int) -> bool:
        seen_through, stopped = (self.hopes < threshold).T
        since = np.flatnonzero(seen_through).max(initial=-1) + 1
        return bool(stopped[since:].sum() >= (STOPS if successes >= FEW_SUCCESSES else EARLY_STOPS))
