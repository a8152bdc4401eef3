"""The one test for "this has got worse"."""
