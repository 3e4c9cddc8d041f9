"""Scores one row at a time. What `load_scorer` imports from here needs only the standard library."""
