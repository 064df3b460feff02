"""The door for AG-UI apps."""
