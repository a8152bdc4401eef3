"""Keeps a released import path."""
