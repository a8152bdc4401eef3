"""The geometry of charts. The macros in templates/charts.html draw it."""
