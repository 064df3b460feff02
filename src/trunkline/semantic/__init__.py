"""The semantic-layer specialist."""
