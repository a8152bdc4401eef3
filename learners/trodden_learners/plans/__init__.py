"""How likely a plan is to work, what it costs, and what would make it sturdier."""
