"""Settings, YAML files, and imports by name."""
