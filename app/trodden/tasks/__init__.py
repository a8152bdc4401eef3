"""Tasks: their settings, declarations and what has been learned of them."""
