"""Stand-ins for platforms that cannot run here. The tests and the benchmarks share them."""
