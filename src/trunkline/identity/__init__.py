"""Signing and verifying who is asking."""
