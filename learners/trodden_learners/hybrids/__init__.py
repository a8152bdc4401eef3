"""Learners made of two others."""
