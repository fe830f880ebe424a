"""Estimates, intervals and tests. Nothing here knows of runs or files."""
