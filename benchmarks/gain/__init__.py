"""Whether the intervals of the gain hold, and what `max_loss` guarantees and costs."""
