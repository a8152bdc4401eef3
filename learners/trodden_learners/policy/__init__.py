"""From a request to the chance of each path: eligibility, then the learner, then K, then the pin."""
