"""Auditing a benchmark: what rules score on it with no model, and what is wrong with its rows."""
