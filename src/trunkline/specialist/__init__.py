"""Functions as tools, prompts, and serving an agent over A2A."""
