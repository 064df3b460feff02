"""Queries for the doors to Slack and Teams."""
