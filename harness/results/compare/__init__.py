"""Comparing runs: a leaderboard, and differences paired by item."""
