"""A sample shop, built only on what `trunkline` exports. All of its data is invented."""
