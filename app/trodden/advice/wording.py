"""The one sentence that goes with advice."""

from trodden_learners.advice.model import Advice, Move


def why(advice: Advice, drawn: Move, runs: int, give_up_below: float) -> str:
    if advice.give_up:
        return f"Its chance is {advice.success.mean:.0%}, which is clearly under {give_up_below:.0%}."
    step = "finishing" if drawn.step is None else drawn.step
    if not runs:
        return f"No run has been reported yet, so {step} is a guess."
    return f"From here, {drawn.usual:.0%} of successful runs chose {step}."
