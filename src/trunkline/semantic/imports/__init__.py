"""Reading the metrics that a company has already defined, into the shape of our own file."""
