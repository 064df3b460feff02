"""Connections to the database, and the threads that work on them."""
