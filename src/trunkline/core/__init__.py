"""The vocabulary that every other package shares. Nothing here does I/O."""
