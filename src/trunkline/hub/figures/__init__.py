"""Matching each figure of a merged reply to whoever gave it, with no model."""
