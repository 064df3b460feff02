"""Local text matching: ranks agents for the hub, and tools for a specialist."""
