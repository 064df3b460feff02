"""Registry, routing, delegation, threads and turns, and accounts."""
