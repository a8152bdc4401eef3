"""What an agent's context holds under three ways of keeping it, and how fast output is distilled."""
