"""Telling people, and the operator's webhook, what happened while nobody was looking."""
