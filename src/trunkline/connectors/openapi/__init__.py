"""A REST API that an OpenAPI document describes."""
