"""`follow` beside a fixed order of fallbacks, with real parsers on messy dates."""
