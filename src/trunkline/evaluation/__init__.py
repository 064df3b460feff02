"""Measuring routing and answers, on a user's own cases."""
