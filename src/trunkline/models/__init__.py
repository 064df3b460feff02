"""The model interface and its providers."""
