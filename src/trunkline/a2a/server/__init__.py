"""Serving any `Agent` over A2A 1.0 and 0.3. Start at `server.A2aServer`."""
