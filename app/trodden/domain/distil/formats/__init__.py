"""The ways in which tools tell of an error. Each module reads one family of them."""
