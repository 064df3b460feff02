"""Other protocols' ways in. Each translates a turn's events, and loads its SDK on first use."""
