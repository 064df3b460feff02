"""The front doors and the web pages."""
