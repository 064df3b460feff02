"""The ways into a hub, one folder each, and the app that serves them."""
