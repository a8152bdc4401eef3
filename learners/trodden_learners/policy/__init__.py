"""From a request to the chance of each path: eligibility, the learner, K, the pin, then the baseline."""
