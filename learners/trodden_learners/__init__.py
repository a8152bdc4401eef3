"""Trodden's maths. Internal to the service: it knows no web, SQL, Redis or clock."""
