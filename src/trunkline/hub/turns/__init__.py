"""The path of a turn: stored, routed, delegated, and stored again before `done`."""
