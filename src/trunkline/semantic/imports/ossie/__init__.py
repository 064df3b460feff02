"""Reading an Apache Ossie document."""
