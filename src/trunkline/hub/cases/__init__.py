"""Test cases for `trunkline eval --answers`: their format, and making them of stored turns."""
