"""What other paths and learners would have earned, estimated from the log."""
