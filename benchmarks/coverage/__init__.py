"""How often an evaluation's 95% intervals hold the truth, on logs whose truth is known."""
