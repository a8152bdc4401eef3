"""How many successes each learner loses while it learns, beside other libraries."""
