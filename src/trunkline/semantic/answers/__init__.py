"""Answering one query: from its arguments to rows, and what they mean in words."""
