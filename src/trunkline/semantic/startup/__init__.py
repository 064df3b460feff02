"""Trying a layer against its database, and learning what its columns hold."""
