"""The seam for features that wrap a message, a call to an agent, a call to a model or an answer."""
