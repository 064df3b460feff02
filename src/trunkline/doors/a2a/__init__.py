"""The door for A2A clients, other hubs included."""
