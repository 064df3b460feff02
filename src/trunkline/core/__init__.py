"""The vocabulary that every other package shares. Nothing here uses a network or a database."""
