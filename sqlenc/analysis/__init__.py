"""Measures data: the checks before a fit, `init` and the report."""
