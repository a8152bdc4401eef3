"""What a worker knows of each task, folded from its log."""
