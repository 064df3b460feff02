"""The one way out: guarded HTTP, server-sent events and outbound credentials."""
