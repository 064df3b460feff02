"""One module for each front door or group of routes. Each has a `router`, which the app finds by itself."""
