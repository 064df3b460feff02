"""Writing a specialist, and running it in a hub or as a service of its own. Start at `agent.Specialist`."""
