"""`trunkline eval --answers`: running cases through a hub, and checking its replies."""
