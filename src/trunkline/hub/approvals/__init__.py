"""Actions that wait for a person: offering them, and deciding or withdrawing them."""
