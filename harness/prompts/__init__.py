"""Prompts turn an item into a request."""
