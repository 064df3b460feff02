"""What the doors share: who is asking, and reading and answering requests."""
