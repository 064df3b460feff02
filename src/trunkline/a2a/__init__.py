"""The A2A protocol: calling agents, and serving them."""
