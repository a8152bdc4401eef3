"""What one worker holds and runs: tasks, learners, the writer and notifications."""
