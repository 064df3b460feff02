"""The tables, one module for each area. A change to one needs a migration."""
