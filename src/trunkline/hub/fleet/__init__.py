"""The agents that a hub knows, and which of them a user may ask."""
