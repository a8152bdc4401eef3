"""What every learner is built on: runs, evidence, the path space and the learner interface."""
