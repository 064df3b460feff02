"""The demo agents' tools: typed functions that act for the asker."""
