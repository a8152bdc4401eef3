"""The one sentence that goes with advice."""

from trodden_learners.advice.model import Advice, Move


def why(advice: Advice, drawn: Move, runs: int, give_up_below: float) -> str:
    if advice.give_up:
        return f"Its chance is {_percent(advice.success.mean)}, clearly under {100 * give_up_below:g}%."
    if advice.on_trial:
        return "Runs like this one are stopped as hopeless, so this one goes on to show whether that holds."
    name, usual = _name(drawn), max(advice.moves, key=lambda move: move.usual)
    if len(advice.moves) == 1:
        return "No step is left to choose, so the run can only finish."
    if not usual.usual:
        lacking = "succeeded with these steps" if runs else "been reported"
        return f"No run has {lacking} yet, so {name} is a guess."
    chance = _percent(drawn.success.mean)
    if drawn is usual:
        return f"From here, {_percent(drawn.usual)} of successful runs chose {name}; its chance is {chance}."
    other = f"{_name(usual)} is more usual, at {_percent(usual.success.mean)}"
    if drawn.success.low > usual.success.high:
        return f"Runs like this one did better with {name}, at a chance of {chance}, though {other}."
    if drawn.success.high < usual.success.low:
        return f"This tries {name} to see whether its chance is still {chance}; {other}."
    return f"This tries {name}, at a chance of {chance}; {other}, but the runs so far cannot tell them apart."


def _name(move: Move) -> str:
    return "finishing" if move.step is None else move.step


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else "over 99%" if share > 0.995 else f"{share:.0%}"
