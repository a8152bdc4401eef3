"""Arrays that grow."""


def room_for(needed: int, present: int) -> int:
    """A size that grows by a quarter at a time, so that arrays are seldom copied."""
    return present if needed <= present else needed + max(needed // 4, 2)
