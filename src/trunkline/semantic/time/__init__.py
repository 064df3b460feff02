"""A company's calendar, and periods in it."""
