"""Measuring routing, on a user's own cases or on the cards' examples."""
