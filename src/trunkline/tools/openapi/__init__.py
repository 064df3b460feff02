"""The operations of a REST API as tools."""
