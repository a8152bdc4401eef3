"""The one encoder of contexts."""
