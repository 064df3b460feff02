"""Calling agents: reading cards, wire dialects, and following a task to its end."""
